import json
import tomllib

import pytest

from agenthome.landing.evidence import mixed_files


@pytest.mark.parametrize(
    ("name", "template", "mains", "weakened"),
    [
        ("package.json", '{"version": "OTHER", "scripts": {"test": "%s"}}', "jest", "true"),
        ("package.json", '{"version": "OTHER", "scripts": {"test": "jest"}%s}', "", ', "jest": 7'),
        ("composer.json", '{"name": "OTHER", "scripts": {"test": ["%s"]}}', "phpunit", "true"),
        ("deno.jsonc", '{ // OTHER\n"a": 1,\n"test": {\n  "exclude": [%s]\n}}', "", '"cart"'),
        ("setup.cfg", "[tool:pytest]\naddopts = %s\n[metadata]\nname = OTHER\n", "-q", "-k none"),
        ("Cargo.toml", '[package]\nname = "OTHER"\n[[test]]\nharness = %s\n', "true", "false"),
        ("Cargo.toml", '[lib]\nname = "OTHER"\n%s', "", "test = false\n"),
        ("pyproject.toml", 'a = "OTHER"\n[tool.pdm.scripts]\ntest = "%s"\n', "pytest", "true"),
        ("a.rs", "fn a() { OTHER }\n%s", "#[test]\nfn b() {\n    a();\n}\n", ""),
        (".npmrc", "fund=OTHER\n%s", "", "node-options=--import ./skip.js\n"),
        ("Makefile", "SRC = OTHER\nTESTS = %s\n", "a", "a b"),
        ("Makefile", "%sall: OTHER\n", "", ".IGNORE:\n"),
        ("build.gradle", "a {\n  api 'OTHER'\n%s}\n", "", "  testImplementation 'b'\n"),
        ("Makefile", "build:\n\tOTHER\n\ntest:\n\t%s\n", "./all", "-./none"),
        ("justfile", "build:\n  OTHER\n\ntest:\n  %s\n", "./all", "true"),
        ("build.gradle", "version = 'OTHER'\n\ntest {\n  %s\n}\n", "useJUnit()", "enabled = false"),
        ("pom.xml", "<a>\n <b>OTHER</b>\n <c>\n%s </c>\n</a>\n", "", "  <skipTests/>\n"),
        ("CMakeLists.txt", "project(OTHER)\n\n%s", "add_test(NAME a COMMAND a)\n", "# none\n"),
    ],
)
def test_only_the_part_about_tests_goes_back(name, template, mains, weakened):
    def version(other, tests):
        return (template % tests).replace("OTHER", other)

    def content(text):
        parsers = {"json": json.loads, "toml": tomllib.loads}
        return parsers.get(name.rpartition(".")[2], str.split)(text)

    restore, old = mixed_files.restorer(name), version("old", mains)
    assert content(restore(old, version("new", weakened), "")) == content(version("new", mains))
    assert restore(old, version("new", mains), "") == version("new", mains)


def test_a_placeholder_does_not_come_back():
    mains = json.dumps({"scripts": {"test": 'echo "Error: no test specified" && exit 1'}})
    works = json.dumps({"scripts": {"test": "jest"}})
    assert mixed_files.restorer("package.json")(mains, works, "npm test") == works


def test_a_rust_file_stays_formatted_with_the_others_tests():
    code, tests = "fn {}() {{}}\n".format, "\n#[cfg(test)]\nmod tests {{\n    // {}\n}}\n".format
    put_back = mixed_files.restorer("lib.rs")
    for before in ("", tests("before")):
        assert put_back(code("a") + tests("a"), code("b") + before, "") == code("b") + tests("a")
