"""Which command is chosen to run a project's tests."""

import json
import os

import pytest
from helpers import NPM_PROGRAMS, commit, git, make_repo, need, said, saved_forms, sh, write

from agenthome.project.toolchains import detect

IN_VENV = 'PATH="$PWD/.venv/bin:$PATH"'
TOOL = 'CI=true PATH="$PWD/node_modules/.bin:$PATH"'
UNITTEST = "import unittest\nclass T(unittest.TestCase):\n    def test_a(self): assert 42 == 42\n"
PYTEST = "def test_a(): assert 42 == 42\n"
PYTHON = {"requirements.txt": "pytest", "tests/test_a.py": PYTEST}
GO = {"go.mod": "module a", "a_test.go": ""}
TOX = "[tox]\nenvlist = py27\nskipsdist = true\n[testenv]\ncommands =\n    python -m unittest\n"
NOX = (
    "import nox\n@nox.session\ndef lint(session): pass\n@nox.session(\n    python=['2.7'],\n)\n"
    "def tests(session): session.run('python', '-m', 'unittest')\n"
)
CMAKE = "cmake_minimum_required(VERSION 3.20)\nproject(a NONE)\n"
JAVA_TEST = {"src/test/java/com/example/ATest.java": ""}


def package(name="package.json", **scripts):
    scripts = {key.replace("_", ":"): script for key, script in scripts.items()}
    return {name: json.dumps({"scripts": scripts})}


def ci(command):
    return {".github/workflows/ci.yml": f"steps:\n- run: {command}\n"}


def ctest(options="", folder=""):
    return (
        f"cmake -S . -B build/check{options} && echo '*' > build/check/.gitignore && "
        f"cmake --build build/check && ctest --test-dir build/check{folder} "
        "--output-on-failure --no-tests=error"
    )


# A check of None means that the project has no tests.
CASES = {
    "make": ({"Makefile": "all:\n\tcc a.c\ntest: all # Run.\n\tsh t.sh\n"}, "make test"),
    "make check": ({"GNUmakefile": "check: ; ./run-tests\n"}, "make check"),
    "make include": ({"Makefile": "include a.mk", "a.mk": "x \\\n test:\n\tsh t\n"}, "make test"),
    "make lints": ({"Makefile": "check: lint\nlint:\n\truff check src tests\n"}, None),
    "make docs": ({"Makefile": ".PHONY: test\ntest := 1\n%: Makefile\n\tsphinx $@\n"}, None),
    "make variable": ({"Makefile": "test: CFLAGS += -g\n# test:\n#\tsh t\n"}, None),
    "make placeholder": ({"Makefile": "test:\n\t@echo 'no tests; yet'\n"}, None),
    "make watches": ({"Makefile": "test:\n\tls | entr sh t\n"}, None),
    "make builds": ({"Makefile": "test: t.c\n\t$(CC) -o $@ t.c\n"}, "make test && ./test"),
    "make wraps": ({**PYTHON, "Makefile": "test:\n\tpytest\n"}, f"{IN_VENV} python -m pytest"),
    "make in CI": (
        {**PYTHON, "Makefile": "test:\n\tpytest -m fast\n", **ci("make test")},
        f"{IN_VENV} make test",
    ),
    "make not in CI": (
        {**GO, "Makefile": "test:\n\t$(GO) test ./...\n", **ci("make test-e2e # make test")},
        "go test ./...",
    ),
    "make adds": ({**GO, "Makefile": "test:\n\tsh t.sh\n"}, "go test ./... && make test"),
    "make is called": ({**package(test="make test"), "Makefile": "test:\n\tsh t\n"}, "npm test"),
    "make beats a guess": ({"test_a.py": UNITTEST, "Makefile": "test:\n\tsh t\n"}, "make test"),
    "just": ({"justfile": "[group('a')]\n@test *args x='a:b': build\n  sh t\n"}, "just test"),
    "just needs a name": ({"justfile": "test := 'a'\ntest name:\n  sh {{name}}\n"}, None),
    "tox": ({"tox.ini": TOX}, f"{IN_VENV} python -m tox -e py"),
    "tox in CI": ({**PYTHON, "tox.ini": TOX, **ci("tox")}, f"{IN_VENV} python -m tox -e py"),
    "tox toml": (
        {"uv.lock": "", "pyproject.toml": "tool.tox.env_run_base.commands = [['pytest']]"},
        "uv run --no-sync python -m tox -e py",
    ),
    "tox lints": ({"tox.ini": "[flake8]\n[testenv]\ncommands =\n  old: pytest\n"}, None),
    "nox": ({"noxfile.py": NOX}, f"{IN_VENV} python -m nox --force-python python3 -s tests"),
    "unittest": ({"test_a.py": UNITTEST}, "python3 -m unittest discover"),
    "unittest misses one": (
        {"a/test_a.py": UNITTEST, "b/test_b.py": UNITTEST},
        f"{IN_VENV} python -m pytest",
    ),
    "pytest": ({"src/a.py": "", "a_test.py": PYTEST}, f"PYTHONPATH=src {IN_VENV} python -m pytest"),
    "pytest with no test": ({"requirements.txt": "pytest", "test_data.py": "A = 1"}, None),
    "django": (
        {"requirements.txt": "django", "manage.py": "", "shop/tests.py": UNITTEST},
        f"{IN_VENV} python manage.py test",
    ),
    "uv members": (
        {
            "pyproject.toml": "tool.uv.workspace.members = ['api']",
            "api/pyproject.toml": "dependency-groups.dev = ['pytest']",
            "api/test_a.py": PYTEST,
        },
        "(cd ./api && uv run --no-sync pytest)",
    ),
    "not ours": (
        {"vendor/a/test_a.py": PYTEST, **package("examples/package.json", test="a")},
        None,
    ),
    "npm placeholder": (package(test='echo "Error: no test specified" && exit 1'), None),
    "npm passes anyway": (package(test="echo none; exit 0"), None),
    "npm echoes first": (package(test="echo 'go' && mocha"), "npm test"),
    "npm key twice": ({"package.json": '{"//": 1, "//": 2, "scripts": {"test": "a"}}'}, "npm test"),
    "react": (package(test="react-scripts test"), "CI=true npm test"),
    "watch or ci": (package(test="jest --watch", test_ci="jest"), "npm run test:ci"),
    "watch": (package(test="jest --watchAll --ci"), f"{TOOL} jest --ci"),
    "watch later": (package(test="tsc && mocha -w"), f"{TOOL} sh -c 'tsc && mocha'"),
    "angular": (package(test="ng test"), f"{TOOL} ng test --watch=false"),
    "no script": (
        {"package.json": '{"devDependencies": {"vitest": "1"}}', "src/a.test.ts": ""},
        f"{TOOL} vitest run",
    ),
    "member with a placeholder": (
        {
            "package.json": '{"workspaces": ["*"]}',
            **package("a/package.json", test="mocha"),
            **package("b/package.json", test="exit 1"),
        },
        "(cd ./a && npm test)",
    ),
    "node": ({"a.test.mjs": "import test from 'node:test'"}, "node --test"),
    "node misses one": (
        dict.fromkeys(("a.test.js", "tests/b.js"), "require('node:test')"),
        "node --test ./a.test.js ./tests/b.js",
    ),
    "bun": ({**package(test="vitest run"), "bun.lock": ""}, "bun run test"),
    "bun itself": ({"package.json": "{}", "bun.lockb": "", "a.test.ts": ""}, "bun test"),
    "deno": ({"deno.json": '{"test": {}}', "a_test.ts": ""}, "deno test -A"),
    "deno task": ({"deno.jsonc": '// A\n{"tasks": {"test": "deno test",}}'}, "deno task test"),
    "deno with no test": ({"deno.json": "{}", "latest.ts": ""}, None),
    "go with no test": ({"go.mod": "module a", "vendor/b/b_test.go": ""}, None),
    "go modules": (
        {**GO, "b/go.mod": "module b", "b/b_test.go": ""},
        "go test ./... && (cd ./b && go test ./...)",
    ),
    "cargo": ({"Cargo.toml": "", "src/a.rs": "#[tokio::test]\nfn a() {}"}, "cargo test"),
    "cargo with no test": ({"Cargo.toml": "", "src/main.rs": "fn main() {}"}, None),
    "maven": ({"pom.xml": "", "build.gradle": "", **JAVA_TEST}, "mvn -B test"),
    "maven with no test": ({"pom.xml": "", "src/test/resources/a.txt": ""}, None),
    "gradle in CI": (
        {"pom.xml": "", "build.gradle": "", "gradlew": "", **JAVA_TEST, **ci("./gradlew build")},
        "bash ./gradlew --no-daemon test",
    ),
    "kotlin": ({"build.gradle.kts": "", "a/src/commonTest/A.kt": ""}, "gradle --no-daemon check"),
    "rspec": ({"Gemfile": "gem 'rspec'", "spec/a_spec.rb": ""}, "bundle exec rspec"),
    "rspec alone": ({"spec/a_spec.rb": "RSpec.describe"}, "rspec"),
    "rake": (
        {"Gemfile": "", "Rakefile": "Minitest::TestTask.create # A", "test/test_a.rb": ""},
        "bundle exec rake test",
    ),
    "rails": (
        dict.fromkeys(("Gemfile", "bin/rails", "config/application.rb", "test/m/a_test.rb"), ""),
        "bundle exec rails test",
    ),
    "jekyll": ({"Gemfile": "gem 'jekyll'", "test/test_helper.rb": ""}, None),
    "mix": ({"mix.exs": "", "test/a_test.exs": ""}, "mix test"),
    "composer": ({"composer.json": '{"scripts": {"test": ["@unit"]}}'}, "composer test"),
    "phpunit": ({"composer.json": "{}", "tests/ATest.php": ""}, "vendor/bin/phpunit ./tests"),
    "dotnet": ({"A.sln": "t\\T.csproj", "t/T.csproj": '<P Include="xunit"/>'}, "dotnet test"),
    "dotnet outside the solution": (
        {"A.sln": "", "a b/A.Tests.csproj": ""},
        "dotnet test './a b/A.Tests.csproj'",
    ),
    "dotnet with no test": ({"SpeedTest.csproj": ""}, None),
    "cmake option": (
        {
            "CMakeLists.txt": f'{CMAKE}option(ENABLE_SSL_TESTS "")\noption(A_BUILD_TESTS "" OFF)',
            "test/CMakeLists.txt": "enable_testing()\nadd_test(a b)",
            "Makefile": "test:\n\t./demo\n",
        },
        ctest(" -DA_BUILD_TESTS=ON", "/test"),
    ),
    "cmake with no test": ({"CMakeLists.txt": f"{CMAKE}include(CTest)\n# add_test(a b)"}, None),
    "odd folder": (
        {"a*[b]/Cargo.toml": "", "a*[b]/a.rs": "#[test]"},
        "(cd './a*[b]' && cargo test)",
    ),
    "subfolders": (
        {
            **package(lint="prettier"),
            **package("apps/web/package.json", test="mocha"),
            **{f"api/{name}": text for name, text in PYTHON.items()},
            "cli/package.json": "{{ not json }}",
        },
        f"(cd ./api && {IN_VENV} python -m pytest) && (cd ./apps/web && npm test)",
    ),
}


def check_of(toolchains):
    return " && ".join(t.check for t in toolchains if t.has_tests) or None


@pytest.mark.parametrize("case", CASES)
def test_the_check_runs_the_projects_tests_once(tmp_path, case):
    files, check = CASES[case]
    repo = make_repo(tmp_path / "project", "--template=", files=files)
    found = detect.find(repo)
    assert check_of(found) == check
    assert detect.find_in_commit(repo / ".git", "HEAD") == found


@pytest.mark.parametrize("form", ["bom", "crlf", "powershell"])
def test_a_manifest_reads_the_same_however_it_was_saved(repo, form):
    cases = ("make", "just", "tox", "deno task", "rake", "composer", "react")
    for case in cases:
        write(repo, {f"{case}/{n}": saved_forms(t)[form] for n, t in CASES[case][0].items()})
    git(repo, "add", "-A")
    for case in cases:
        assert check_of(detect.find(repo / case)) == CASES[case][1]


def test_a_check_is_written_before_there_are_tests(team, repo, events):
    write(repo, {"pom.xml": "", "mvnw": ""})
    (repo / "mvnw").chmod(0o755)
    git(repo, "add", "-A")
    chosen = {choice.key: choice.value for choice in team.detect().settings}
    assert chosen["land.check"] == "./mvnw -B test" and "hooks.setup" not in chosen
    assert "no tests were found" in said(events, "note")


def test_a_runner_with_nothing_to_run_does_not_fail_the_others(team, repo):
    commit(repo, {"requirements.txt": "pytest", **package(test="mocha -w 'test/*.js'")})
    chosen = {choice.key: choice.value for choice in team.detect().settings}
    assert "pytest" not in chosen["land.check"] and "mocha" in chosen["land.check"]


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("program", "files"),
    [
        ("python3", {"it's $(here) [1]/test_a.py": UNITTEST}),
        slow("make", {"Makefile": "test:\n\tsh test/a\n", "test/a": "[ 42 = 42 ]"}),
        slow("python3", {"noxfile.py": NOX, "test_a.py": UNITTEST}),
        slow("npm", {**package(test="node --watch a.js"), "a.js": "process.exit(42 - 42)"}),
    ],
)
def test_the_check_passes_and_then_catches_a_break(repo, monkeypatch, program, files):
    monkeypatch.setenv("PATH", f"{NPM_PROGRAMS}{os.pathsep}{os.environ['PATH']}")
    need(program)
    commit(repo, files)
    (toolchain,) = detect.find(repo)
    sh(repo, f"{toolchain.setup or 'true'} && {toolchain.check}")
    write(repo, {name: text.replace("42", "421", 1) for name, text in files.items()})
    sh(repo, f"! ({toolchain.check})")
