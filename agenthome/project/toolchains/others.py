"""Mix, Composer, .NET and CMake."""

import posixpath
import re
import shlex

from agenthome.project.toolchains.definition import (
    Folder,
    Toolchain,
    does_something,
    ours,
    table_at,
)

_DOTNET_PROJECTS = ("*.csproj", "*.fsproj", "*.vbproj")
_DOTNET_TESTS = r'"(Microsoft\.NET\.Test\.Sdk|xunit|xunit\.v3|NUnit|MSTest[^"]*|TUnit)"'
_CMAKE_FILES = ("CMakeLists.txt", "*/CMakeLists.txt", "*.cmake")
_CMAKE_TESTS = r"^[^#]*(add_test|ADD_TEST|_discover_tests|gtest_add_tests)[[:space:]]*\("
_CMAKE_ENABLED = r"(?im)^\s*(enable_testing\s*\(|include\s*\(\s*CTest\s*\))"
# The option that builds the tests. Not one for special tests, such as `ENABLE_SSL_TESTS`.
_CMAKE_OPTION = (
    r"(?im)^\s*(?:cmake_dependent_)?option\s*\(\s*(?!\w*(?:NO|SKIP|DISABLE)_)"
    r"((?:\w*(?:BUILD|ENABLE|WITH)_?|[a-z0-9]+_)?(?:UNIT_?)?TEST(?:S|ING)?)\s"
)
_BUILD = "build/check"


def mix(folder: Folder) -> Toolchain | None:
    if not folder.has("mix.exs"):
        return None
    return Toolchain(
        name="Mix",
        program="mix",
        evidence="mix.exs",
        check="mix test",
        has_tests=bool(folder.matching("test/*_test.exs", "apps/*_test.exs", "lib/*_test.exs")),
        setup="mix deps.get",
        inputs=("**/mix.exs", "mix.lock"),
    )


def composer(folder: Folder) -> Toolchain | None:
    if not folder.has("composer.json"):
        return None
    package = folder.data("composer.json")
    script = table_at(package, "scripts").get("test")
    tests = ours(folder.matching("*Test.php"))
    needs = table_at(package, "require") | table_at(package, "require-dev")
    is_configured = folder.first("phpunit.xml", "phpunit.xml.dist", "phpunit.dist.xml")
    has_script = any(map(does_something, script if isinstance(script, list) else [script]))
    check = None
    if has_script:
        check = "composer test"
    elif "pestphp/pest" in needs:
        check = "vendor/bin/pest"
    elif is_configured:
        check = "vendor/bin/phpunit"
    elif tests:
        check = shlex.join(["vendor/bin/phpunit", f"./{tests[0].split('/')[0]}"])
    return Toolchain(
        name="Composer",
        program="composer",
        evidence="composer.json",
        check=check,
        has_tests=has_script or bool(tests),
        setup="composer install --no-interaction",
        inputs=("composer.json", "composer.lock"),
        notes=folder.note_unless_tracked("composer.lock"),
        needs_tests=True,
        tests_projects_below=False,
        called_as="composer|php|phpunit|pest",
    )


def dotnet(folder: Folder) -> Toolchain | None:
    """A solution names its projects, so this looks at every depth."""
    files = ours(folder.matching("*.sln", "*.slnx", *_DOTNET_PROJECTS))
    if not files:
        return None
    # The packages may come from a shared `Directory.Build.props`, so a name counts too.
    tests = {name for name in files if re.search(r"Tests\.\w+proj$", name)}
    tests.update(ours(folder.containing(_DOTNET_TESTS, *_DOTNET_PROJECTS)))
    solutions = sorted((n for n in files if not n.endswith("proj")), key=lambda n: n.count("/"))
    # `dotnet test` passes on a solution that leaves the tests out.
    whole = [s for s in solutions if all(posixpath.basename(t) in folder.text(s) for t in tests)]
    targets = whole[:1] or sorted(tests) or files[:1]
    commands = [shlex.join(["dotnet", "test", f"./{target}"]) for target in targets]
    if targets == [name for name in files if "/" not in name]:
        commands = ["dotnet test"]
    return Toolchain(".NET", "dotnet", targets[0], " && ".join(commands), bool(tests))


def cmake(folder: Folder) -> Toolchain | None:
    text = folder.text("CMakeLists.txt")
    if folder.prefix and not re.search(r"(?im)^\s*project\s*\(", text):
        return None  # It is part of the build above it.
    has_tests = bool(text and ours(folder.containing(_CMAKE_TESTS, *_CMAKE_FILES)))
    # ctest sees only the tests at or below the folder that enables testing.
    lists = {place: folder.text(f"{place}CMakeLists.txt") for place in ("", "test/", "tests/")}
    enabled = [place for place in lists if re.search(_CMAKE_ENABLED, lists[place])]
    if not (text and (has_tests or enabled)):
        return None
    options = [f"-D{name}=ON" for name in re.findall(_CMAKE_OPTION, text)[:1]]
    tests = f"{_BUILD}/{enabled[0]}".rstrip("/") if enabled else _BUILD
    steps = [
        shlex.join(["cmake", "-S", ".", "-B", _BUILD, *options]),
        f"echo '*' > {_BUILD}/.gitignore",
        f"cmake --build {_BUILD}",
        f"ctest --test-dir {tests} --output-on-failure{' --no-tests=error' * has_tests}",
    ]
    found = Toolchain("CMake", "cmake", "CMakeLists.txt", " && ".join(steps), has_tests)
    # Any recipe counts as calling it: a Makefile beside it is another way to build the same tests.
    return found.replace(called_as="")
