"""Make and just."""

import re

from agenthome.project.toolchains.definition import Folder, Toolchain, does_something

_JUSTFILES = ("justfile", "Justfile", ".justfile", "JUSTFILE")
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
FILES = (*_JUSTFILES, *_MAKEFILES)

_TARGETS = ("test", "tests", "check", "test-unit", "unit-test", "unit-tests", "unittest")
_BODY = r"((?:\n(?:[ \t].*|#.*|(?:ifn?eq|ifn?def|else|endif)\b.*|$))*)"
# Each gives a rule's names, what it depends on, and its commands. A recipe that needs an argument
# does not match, and neither does an assignment.
_JUST_RULE = (
    r"""(?m)^@?([\w-]+)(?: +(?:\*\$?[\w-]+|[+*$]*[\w-]+ *= *(?:"[^"\n]*"|'[^'\n]*'|[\w-]+)))* *"""
    rf":(?!=)([^#\n]*).*{_BODY}"
)
_MAKE_RULE = rf"(?m)^([^\s#=:][^#=:\n]*)::?([^#=;\n]*)(?:#.*|;(.*))?${_BODY}"
_INCLUDE = r"""(?m)^(?:-?include|import\??) +['"]?(?:\./)?([^\s'"]+)"""
_WATCHES = r"--watch\b|\b(watch|watchexec|entr|ptw|nodemon)\s"
_LINTS = r"\b(ruff|flake8|black|isort|mypy|pyright|shellcheck|prettier|clang-\w+|\w*lint|\w*fmt) .*"


def detect(folder: Folder) -> Toolchain | None:
    just = _recipe(folder, "just", _JUSTFILES, _JUST_RULE)
    return just or _recipe(folder, "make", _MAKEFILES, _MAKE_RULE)


def wraps(folder: Folder, recipe: Toolchain, other: Toolchain) -> bool:
    """Whether the two may run the same tests, because one calls the other."""
    calls = other.program if other.called_as is None else other.called_as
    if other.folder:
        calls = re.escape(other.folder)
    elif re.search(rf'"test"\s*:\s*"[^"]*\b{recipe.program}\b', folder.text("package.json")):
        return True
    return bool(re.search(rf"(?i)\b({calls})\b", _text(folder, recipe.evidence)))


def is_run_by_ci(folder: Folder, recipe: Toolchain) -> bool:
    if folder.has("CMakeLists.txt") and folder.ci_runs("cmake "):
        return False  # There `make test` uses the Makefile that CMake wrote.
    return folder.ci_runs(f"{recipe.usual_command}([[:space:]\"';]|$)")


def _recipe(folder: Folder, program: str, names: tuple[str, ...], syntax: str) -> Toolchain | None:
    file = folder.first(*names)
    if not file:
        return None
    needs: dict[str, list[str]] = {}
    commands: dict[str, str] = {}
    for targets, needed, *body in re.findall(syntax, _text(folder, file)):
        for name in targets.split():
            needs.setdefault(name, []).extend(needed.split())
            commands[name] = "\n".join([commands.get(name, ""), *body]).strip()
    for target in filter(needs.__contains__, _TARGETS):
        reached = [target]
        for name in reached:  # It grows as it is read.
            reached += [other for other in needs.get(name, ()) if other not in reached]
        script = "\n".join(commands.get(name, name) for name in reached)
        # `check` often only lints.
        is_test = re.search(r"(?i)(?<!la)test|\br?spec", re.sub(_LINTS, "", f"{reached}\n{script}"))
        if is_test and does_something(script) and not re.search(_WATCHES, script):
            check = plain = f"{program} {target}"
            if program == "make" and target not in needs.get(".PHONY", ()):
                check = _for_file_target(folder, target, commands[target], needs[target])
            name = "Make" if program == "make" else program
            return Toolchain(name, program, file, check, has_tests=True, usual_command=plain)
    return None


def _for_file_target(folder: Folder, target: str, commands: str, needs: list[str]) -> str:
    """Make takes this target for a file, so `make TARGET` alone may run no test."""
    by_default = not commands and {f"{target}.{kind}" for kind in ("o", "c", "cpp")} & set(needs)
    if by_default or (
        re.search(rf"-o\s*(\$@|{target})(\s|$)", commands)
        and not re.search(r"(?<!\.)\./(\$@|test|check|unit)", commands)
    ):
        return f"make {target} && ./{target}"
    return f"make -B {target}" if folder.matching(target, f"{target}/*") else f"make {target}"


def _text(folder: Folder, name: str) -> str:
    """The file and those that it includes, without comment lines, and with long lines joined."""
    text = folder.text(name)
    text = "\n".join([text, *map(folder.text, re.findall(_INCLUDE, text))])
    return re.sub(r"(?m)^[ \t]*@?#.*", "", text.replace("\\\n", " "))
