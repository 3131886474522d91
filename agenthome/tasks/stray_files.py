"""The new files that are never committed for an agent, since nobody has chosen to publish them."""

import os
from collections.abc import Iterable
from pathlib import Path

from agenthome.saving.caches import Caches
from agenthome.util import path_patterns
from agenthome.util.files import parent_folders, self_and_parents

_MAX_BYTES = 10 * 1000 * 1000
_CREDENTIALS = (
    *(".env", ".env.*", "*.env", ".envrc", ".dev.vars", ".netrc", ".npmrc", ".pypirc", ".pgpass"),
    *(".git-credentials", "credentials", "credentials.json", "service-account*.json"),
    *("secrets.json", "secrets.toml", "secrets.yaml", "secrets.yml", "*.tfstate", "*.tfstate.*"),
    *("id_rsa", "id_ecdsa", "id_ed25519", "*.key", "*.pem", "*.p12", "*.pfx", "*.jks"),
)
_BY_PRODUCTS = ("*.pyc", "*.orig", "*.rej", "*.swp", "*~", "core", "nohup.out", ".DS_Store")
_TEMPLATES = ("*.example", "*.sample", "*.template", "*.dist")


def among(worktree: Path, untracked: Iterable[str]) -> frozenset[str]:
    paths = list(untracked)
    caches = set(filter(Caches(worktree).is_cache, parent_folders(paths)))
    return frozenset(
        path
        for path in paths
        if not caches.isdisjoint(self_and_parents(path)) or _is_stray(worktree / path)
    )


def _is_stray(file: Path) -> bool:
    if os.path.lexists(file) and file.lstat().st_size > _MAX_BYTES:
        return True
    matches = path_patterns.first_match((*_CREDENTIALS, *_BY_PRODUCTS), file.name)
    return bool(matches) and not path_patterns.first_match(_TEMPLATES, file.name)
