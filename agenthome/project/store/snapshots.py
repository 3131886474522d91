"""Uncommitted work as a commit, so that git can compare and merge it.

Uncommitted files may hold secrets, so such a commit goes into a temporary object store.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from agenthome.git import layout, objects
from agenthome.git.runner import nul_joined
from agenthome.git.status import scratch_index
from agenthome.util import files

MAX_FILES, MAX_FILE_BYTES = 2000, 5 << 20
"""How much uncommitted work `status` and `diff` read. It may be a data set, or `node_modules`."""


@contextmanager
def temporary_objects(repo: Path) -> Iterator[dict[str, str]]:
    """Variables with which git reads the repo's objects, and writes new ones somewhere else."""
    import tempfile

    with tempfile.TemporaryDirectory() as scratch:
        files.write(Path(scratch, "info/alternates"), f"{_common_dir(repo)}/objects\n")
        yield {"GIT_OBJECT_DIRECTORY": scratch}


def take(
    repo: Path,
    head: str,
    folder: Path,
    paths: Collection[str],
    env: dict[str, str],
    removed: Collection[str] = (),
) -> str:
    """A commit on top of `head` that has these paths as they are in `folder`, and lacks `removed`.

    `env` is from `temporary_objects`.
    """
    # A name that ends in a slash is a nested repo, which has no commit here to record.
    listed = nul_joined(sorted(path for path in paths if not path.endswith("/")))
    if not (listed or removed):
        return head
    # With the repo's own git dir, no setting that is only for this worktree counts.
    where = {"GIT_DIR": str(_common_dir(repo)), "GIT_WORK_TREE": str(folder)}
    with scratch_index(folder, env | where) as git:
        # Git LFS's filter stores a copy of each file that it reads.
        run = partial(git, "-c", f"lfs.storage={env['GIT_OBJECT_DIRECTORY']}/lfs")
        run("read-tree", head)
        if removed:
            run("update-index", "--force-remove", "-z", "--stdin", stdin=nul_joined(removed))
        run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=listed)
        tree = run("write-tree").text
    return objects.internal_commit(repo, tree, [head], "uncommitted", env)


def _common_dir(repo: Path) -> Path:
    return layout.common_dir_of(layout.git_dir_of(repo) or repo)
