"""The fence: a `.git` in the home that git takes for a repo, and cannot open.

Without it, git run in a home would climb to the main checkout and act there, and `git clean` in
main would empty the home. Git prints the name of an extension that it does not know, so the name
is the advice.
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
    for name, content in _FILES.items():  # The config first, so that git never accepts the rest.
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
    found = (path for path, _ in files.walk(dot_git) if not path.startswith(files.TEMPORARY))
    return any(path not in (*_FILES, *_FOLDERS) for path in found)


def remove(store: Path, home: Path) -> None:
    if not is_replaced(home):
        trash.discard(store, home / ".git")
