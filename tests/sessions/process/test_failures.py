"""The files in `outputs/` are what real runners and compilers printed, in a folder `/project`."""

import sys
from pathlib import Path

import pytest
from helpers import brief, commit, configure, deliver, raises

from agenthome.sessions.process.failures import Failures
from agenthome.sessions.process.output import Lines, Tail

NODE = ("adds up", "cart", "is free", "tax.test.js", "when empty")
TESTS = {
    "ava": ("adds up",),
    "bats": ("adds up",),
    "bun": ("cart > adds up",),
    "cargo": ("adds_up", "src/lib.rs - total"),
    "cargo-quiet": ("adds_up",),
    "ctest": ("adds_up",),
    "deno": ("adds up",),
    "go": ("TestTotal", "TestTotal/two_items"),
    "gradle": ("CartTest > addsUp", "CartTest > isFree"),
    "jest": ("./tax.test.js", "cart › adds up", "cart › when empty › is free"),  # noqa: RUF001
    "maven": ("addsUp(shop.CartTest)", "isFree(shop.CartTest)"),
    "minitest": ("CartTest#test_empty", "CartTest#test_total"),
    "mocha": ("cart adds up", "cart when empty is free"),
    "node-spec": NODE,
    "node-tap": NODE,
    "pnpm": ("adds up",),
    "pytest": (
        "test_cart.py::Cart::test_empty",
        "test_cart.py::Cart::test_total",
        "test_tax.py::test_rate[a - b]",
    ),
    "pytest-collection": ("test_tax.py",),
    "rspec": ("./spec/cart_spec.rb Cart adds up",),
    "tape": ("adds up",),
    "test-unit": ("test_empty(CartTest)", "test_total(CartTest)"),
    "unittest": ("test_cart.Cart.test_empty", "test_cart.Cart.test_total"),
    "vitest": (
        "cart.test.js > cart > adds up",
        "cart.test.js > cart > when empty > is free",
        "tax.test.js",
    ),
}
ERRORS = {
    "cargo-build": "error[E0425]: cannot find value `x`",
    "eslint": "b.js 1:1 error 'foo' is not defined",
    "gcc": "a.c:1:27: error: ",
    "go-build": "./a_test.go:5:11: undefined: x",
    "maven-build": "[ERROR] src/test/java/shop/B.java:[1,19] incompatible types",
    "missing": "make: nosuchtool: No such file or directory",
    "mypy": "a.py:1: error: Incompatible types",
    "python": "ModuleNotFoundError: No module named 'missing'",
    "ruff": "F401 [*] `missing` imported but unused",
    "tsc": "a.ts(1,7): error TS2322",
    "yarn": "the schema is out of date",
}


def read(output, chunk_size=1 << 16):
    lines, tail, failures = Lines({}), Tail(), Failures(Path("/project"))
    for start in range(0, len(output), chunk_size):
        if text := lines.completed_by(output[start : start + chunk_size]):
            tail.add(text)
            failures.add(text)
    return failures.names, failures.error_line(tail.lines)


def recorded(name):
    return (Path(__file__).with_name("outputs") / f"{name}.txt").read_bytes()


@pytest.mark.parametrize("chunk_size", [7, 1 << 16])
def test_the_failing_tests_of_each_runner(chunk_size):
    assert {name: read(recorded(name), chunk_size)[0] for name in TESTS} == TESTS


@pytest.mark.parametrize("tool", ERRORS)
def test_with_no_failing_test_the_error_is_found(tool):
    names, error = read(recorded(tool) + b"ok 1 - later\n" * 30)
    assert names == () and error.startswith(ERRORS[tool])


def test_the_same_twenty_are_kept_in_any_order():
    lines = [f"--- FAIL: Test{number:03} (0.{number}s)\n".encode() for number in range(100)]
    expected = tuple(f"Test{number:03}" for number in range(20))
    assert read(b"".join(lines), 50)[0] == read(b"".join(reversed(lines)), 50)[0] == expected


def test_deeply_indented_lines_after_a_number_are_read_without_hanging():
    assert read(b"  1) a\n" + (b" " * 40 + b"x\n") * 9)[0] == ()


def test_a_wrappers_words_are_no_reason():
    assert read(b"3 passed\nnpm ERR! Test failed.\nmake: *** [all] Error 1\n") == ((), "")


def test_a_test_that_failed_far_from_the_end_is_named_to_all(team, repo):
    check = f"{sys.executable} -B -m unittest test_cart; status=$?; seq 900000; exit $status"
    test = "import unittest\nclass Cart(unittest.TestCase):\n  def test_total(self): self.fail()"
    ana, name = team.add("ana"), "test_cart.Cart.test_total"
    deliver(team, "ana", {"test_cart.py": test}, "Add a cart", checks=[check])
    report = team.verify("ana")
    assert report.checks[0].failures == (name,) and name in report.path.read_text()
    assert name in brief(ana).partition("Your last delivery failed")[2]
    assert team.task(report.task).reason.endswith(f"exited with status 1: {name} failed")

    commit(repo, {"test_cart.py": test})
    configure(repo, f"hooks.setup = '{check}'")
    with raises(4, "hook_failed", f"exited with status 1: {name} failed"):
        team.add("bob")
