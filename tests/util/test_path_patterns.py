import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agenthome.util.path_patterns import matches, overlap


@pytest.mark.parametrize(
    ("pattern", "covered", "not_covered"),
    [
        ("src/", ["src/a", "src/x/y"], ["src", "src2/a", "x/src/a"]),
        ("package.json", ["package.json"], ["web/package.json", "package.json5"]),
        ("./docs", ["docs", "docs/a"], ["a/docs"]),
        ("*.md", ["a.md", ".md", "new\nline.md"], ["docs/a.md"]),
        ("**/*.pem", ["k.pem", "a/b/k.pem"], ["k.pem.txt"]),
        ("src/**", ["src/a/b"], ["src"]),
        ("app/[id]/", ["app/[id]/page.tsx", "app/i/x"], ["app/x/page.tsx"]),
        ("caf\u00e9/", ["cafe\u0301/menu"], ["cafe/menu"]),
    ],
)
def test_examples(pattern, covered, not_covered):
    assert [path for path in covered + not_covered if matches(pattern, path)] == covered


def reference(pattern, path):
    """The same rules, as one regular expression."""
    parts = pattern.rstrip("/").split("/")
    names = (
        "([^/]+/)*"
        if part == "**"
        else re.escape(part).replace(r"\*", "[^/]*").replace(r"\?", "[^/]") + "/"
        for part in parts
    )
    needs_more = pattern.endswith("/") or (len(parts) > 1 and parts[-1] == "**")
    return bool(
        re.fullmatch("".join(names) + (".+" if needs_more else ".*"), path + "/", re.DOTALL)
    )


NAMES = st.sampled_from(["a", "b", "ab", "a.b", ".a", "a b", "\n", "+"])
PARTS = NAMES | st.sampled_from(["*", "**", "?", "a*", "*b", "?.?"])


@settings(max_examples=500)
@given(
    st.lists(PARTS, min_size=1, max_size=4), st.booleans(), st.lists(NAMES, min_size=1, max_size=4)
)
def test_the_matcher_agrees_with_a_reference(parts, is_folder, names):
    pattern, path = "/".join(parts) + "/" * is_folder, "/".join(names)
    assert matches(pattern, path) == reference(pattern, path)


def test_overlap():
    assert overlap("src/", "src/api/") and overlap("src/*.py", "src/a.py") and overlap("**/x", "a/")
    assert not overlap("src/", "src2/") and not overlap("src/*.py", "src/a.md")
