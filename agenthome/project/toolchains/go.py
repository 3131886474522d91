"""Go."""

import posixpath
import re
import shlex

from agenthome.project.toolchains.definition import Folder, Toolchain


def detect(folder: Folder) -> Toolchain | None:
    is_workspace = folder.has("go.work")
    if not (is_workspace or folder.has("go.mod")):
        return None
    # `./...` stops at the edge of a module, so a workspace's modules are named one by one.
    used = re.findall(r'(?m)^\s*(?:use\s+)?"?([^\s"]+)"?\s*(?://.*)?$', folder.text("go.work"))
    listed = map(posixpath.normpath, used)
    modules = [module for module in listed if folder.has(posixpath.normpath(f"{module}/go.mod"))]
    packages = [f"./{module}/...".replace("././", "./") for module in modules or ["."]]
    tests = folder.own(folder.matching("*_test.go"), [] if is_workspace else ["go.mod"])
    return Toolchain(
        name="Go",
        program="go",
        evidence="go.work" if is_workspace else "go.mod",
        setup="go mod download",
        inputs=("go.work", "**/go.mod", "**/go.sum") if is_workspace else ("go.mod", "go.sum"),
        check=shlex.join(["go", "test", *packages]),
        has_tests=bool(tests),
        tests_projects_below=is_workspace,
    )
