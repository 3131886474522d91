import signal
import subprocess
import sys

from helpers import (
    cli,
    process,
)


def test_exec_passes_on_stdin_status_and_signals(repo, ana):
    words = ("sh", "-c", 'cat; echo "$@"; exit 7', "sh", "--json", "--")
    done = cli(repo, "exec", "ana", "--", *words, input="in ", status=7)
    assert done.stdout == "in --json --\n"
    assert "leave out the quotes" in cli(repo, "exec", "ana", "--", "git status", status=127).stderr
    assert "cannot run" in cli(repo, "exec", "ana", "--", "./README.md", status=126).stderr
    trap = "trap 'exit 42' TERM; echo ready; while :; do sleep 0.05; done"
    argv = (sys.executable, "-m", "agenthome", "exec", "ana", "--", "sh", "-c", trap)
    with process(*argv, cwd=repo, stdout=subprocess.PIPE) as child:
        child.stdout.readline()
        child.send_signal(signal.SIGTERM)
        assert child.wait() == 42
