"""The awk program must never pass a path that the lease refuses."""

import shutil
import subprocess

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from agenthome.git.objects import TreeEntry
from agenthome.guard.lease import quick_check
from agenthome.guard.lease.rules import Lease, LeaseFile

ENTRY = TreeEntry("100644", "a" * 40)
AWKS = [[name] for name in ("awk", "gawk") if shutil.which(name)]
AWKS += [["busybox", "awk"]] if shutil.which("busybox") else []
PLAIN = ["a", "b", "A", "a.b", "ab", "a b", "a+b", "(a)", "$a^", "{1}", "a|b", "'", "%s", "&"]


def paths_of(names, size):
    return st.lists(st.sampled_from(names), min_size=1, max_size=size).map("/".join)


def leases(names):
    pattern = st.tuples(paths_of(names, 3), st.sampled_from(["", "/"])).map("".join)
    patterns = st.lists(pattern, max_size=3).map(tuple)
    file = st.builds(
        LeaseFile, st.sampled_from([".", ".", "a", "A/b"]), st.none() | patterns, patterns
    )
    narrowed = st.lists(patterns, max_size=2).map(tuple)
    return st.builds(Lease, file, narrowed, st.booleans())


def passes(lease, path, *, mode="100644", entry=ENTRY, end="end", awk=("awk",), naming_main=()):
    header = f"main:{'1' if lease.ignore_case else ''}:{quick_check.digest(lease.narrowed)}"
    header += f":{entry.mode} blob {entry.id}\tagent-lease.json"
    rows = f"{header}\n:000000 {mode} 0 1 A\t{path}\n{end}\n"
    argv = [*awk, quick_check.program(lease, ENTRY, "main", naming_main)]
    done = subprocess.run(argv, input=rows, text=True, capture_output=True)
    assert not done.stderr
    return done.returncode == quick_check.PASSED


@settings(max_examples=200)
@given(leases(["a", "b", "A", "*", "**", "?", "a*"]), paths_of(["a", "b", "A", "ab"], 4))
def test_it_agrees_with_the_lease_on_wildcards(lease, path):
    assume(path.lower() != lease.file.repo_root.lower())
    assert passes(lease, path) == (lease.why_not_writable(path) is None)


@settings(max_examples=200)
@given(leases(["a", "*", "**", "[ab]", "[!a]", "[", "é", "K", "*a*b*a*b*", '"']), st.data())
def test_it_passes_nothing_that_an_unusual_pattern_refuses(lease, data):
    path = data.draw(paths_of(["a", "b", "[ab]", "[", "K", "abab"], 3))
    assert not passes(lease, path) or lease.why_not_writable(path) is None


@pytest.mark.parametrize("awk", AWKS, ids=" ".join)
def test_names_stay_text(awk):
    for name in [*PLAIN, "[id]"]:
        lease = Lease(LeaseFile(allowed_write=(f"**/{name}",)))
        assert [path for path in (*PLAIN, "[id]") if passes(lease, path, awk=awk)] == [name]


def test_what_it_leaves_to_python():
    lease = Lease(LeaseFile())
    assert passes(lease, "a") and passes(lease, "a", mode="000000")
    assert not any(passes(lease, "a", mode=mode) for mode in ("120000", "160000"))
    assert not any(passes(lease, path) for path in ("agent-lease.json", r'"\303\251"'))
    assert not passes(lease, "a", entry=TreeEntry("100644", "b" * 40))
    assert not passes(lease, "a", end="")


@pytest.mark.parametrize("awk", AWKS, ids=" ".join)
def test_the_files_that_name_main_stay_text(awk, tmp_path):
    settings = tmp_path / 'café "x\\.toml'
    settings.write_bytes('spares = 1\r\nmain_branch = "é"\r\n'.encode())
    lease = Lease(LeaseFile())
    assert passes(lease, "a", awk=awk, naming_main=[settings, tmp_path / "missing"])
