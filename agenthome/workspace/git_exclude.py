"""Keeping homes out of `git status`. `info/exclude` is the one place that `git clean` spares and
that is not a file of the user's. Writing it needs the repo lock."""

import os
import re
from pathlib import Path

from agenthome.git.runner import git
from agenthome.state.context import Site
from agenthome.util import files

_LABEL = b"# agenthome\n"


def add(site: Site, folder: Path) -> None:
    """Exclude a home, or another folder of ours."""
    in_homes = folder.is_relative_to(site.homes) and _is_only_for_homes(site)
    if rule := _rule(site, site.homes if in_homes else folder):
        text = files.read(_path(site)) or b""
        if rule.rstrip() not in text.splitlines():
            separator = b"" if text.endswith(b"\n") or not text else b"\n"
            files.write(_path(site), text + separator + _LABEL + rule)


def remove(site: Site, folder: Path) -> None:
    """Drop a rule for this one folder, so that it hides nothing the user puts there later."""
    text = files.read(_path(site)) if site.main else None
    if text and (rule := _rule(site, folder)) and _LABEL + rule in text:
        files.write(_path(site), text.replace(_LABEL + rule, b""))


def _is_only_for_homes(site: Site) -> bool:
    """If `homes_dir` holds tracked files, excluding it whole would hide the user's new ones."""
    if site.main is None or site.main not in site.homes.parents:
        return False
    return not git(site.main, "--literal-pathspecs", "ls-files", "-z", "--", site.homes).raw


def _rule(site: Site, folder: Path) -> bytes | None:
    if site.main is None or site.main not in folder.parents:
        return None
    literal = re.sub(r"([\\*?\[])", r"\\\1", folder.relative_to(site.main).as_posix())
    return os.fsencode(f"/{literal}/\n")


def _path(site: Site) -> Path:
    return (site.common / "info/exclude").resolve()
