"""The fence: a `.git` in the home that git recognises as a repo, but cannot open.

Without it, git run in a home would find the main checkout above and act there, and `git clean` in
main would empty the home. The fence's config requires an extension that git does not know. Git
prints that extension's name in its error, so the name is written as a hint to the user.
"""

from pathlib import Path

from agenthome.util import files, trash

HINT = "this-is-an-agent-home--run-git-in-the-worktree-folder"

_FILES = {
    "config": f"[core]\n\trepositoryformatversion = 1\n[extensions]\n\t{HINT} = true\n",
    "HEAD": "ref: refs/heads/fence\n",
}
_FOLDERS = ("objects", "refs")


def build(home: Path) -> None:
    # The config is written first, so that git never sees a half-built fence as a usable repo.
    for name, content in _FILES.items():
        files.write(home / ".git" / name, content)
    for name in _FOLDERS:
        (home / ".git" / name).mkdir(exist_ok=True)


def is_intact(home: Path) -> bool:
    has_files = all(files.read(home / ".git" / n) == text.encode() for n, text in _FILES.items())
    return has_files and all((home / ".git" / name).is_dir() for name in _FOLDERS)


def is_replaced(home: Path) -> bool:
    """Whether `.git` holds more than a fence would, as it does after `git init`."""
    dot_git = home / ".git"
    if not files.is_real_folder(dot_git):
        return dot_git.is_symlink() or dot_git.exists()
    paths = (path for path, _ in files.walk(dot_git) if not path.startswith(files.TEMPORARY_PREFIX))
    return any(path not in (*_FILES, *_FOLDERS) for path in paths)


def remove(store: Path, home: Path) -> None:
    if not is_replaced(home):
        trash.discard(store, home / ".git")
