"""The order of things on a link, with a local shell at its other end."""

import sys

from agenthome.hosts.link import channel


def test_input_is_held_back_until_the_script_has_greeted(tmp_path):
    """So a call that seems not to have arrived can be sent again."""
    got = tmp_path / "got"
    read = f"open({str(got)!r}, 'w').write(str(len(select([0], [], [], 0.3)[0])))"
    argv = [sys.executable, "-c", f"from select import select; {read}"]
    ran = channel.run(argv, [b"request"], channel.TIMEOUTS)
    assert (ran.status, ran.arrived, got.read_text()) == (0, False, "0")


def test_what_a_login_prints_is_left_out():
    start, end = channel.GREETING[:5], channel.GREETING[5:]
    script = f"echo Welcome; printf {start}; sleep 0.3; printf -- '{end}\\nanswer: '; cat"
    ran = channel.run(["sh", "-c", script], [b"one ", b"two"], channel.TIMEOUTS)
    assert ran.arrived and ran.raw == b"answer: one two"
