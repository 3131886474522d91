"""Runs bubblewrap, and passes signals on to the command inside it.

Bubblewrap forwards none: it dies of the first, even Ctrl-C, and takes the sandbox with it. So it is
started deaf to them, and the command inside starts with `HEARING`, which undoes that.
"""

import os
import signal
import sys
from contextlib import suppress

from agenthome.process import psutil

HEARING = ("env", "--default-signal", "/bin/sh", "-c", 'exec "$@"', "sh")

_PASSED = (
    signal.SIGINT,
    signal.SIGTERM,
    signal.SIGHUP,
    signal.SIGQUIT,
    signal.SIGUSR1,
    signal.SIGUSR2,
)


def _pass_on(bubblewrap: int, number: int) -> None:
    with suppress(psutil.Error):
        # Bubblewrap's child is the sandbox's init, whose first child is the command.
        inside = [c for init in psutil.Process(bubblewrap).children() for c in init.children()]
        if inside:
            first = min(inside, key=lambda process: (process.create_time(), process.pid))
            first.send_signal(number)
        else:
            os.kill(bubblewrap, signal.SIGKILL)


def main(argv: list[str]) -> int:
    awaited = {*_PASSED, signal.SIGCHLD}
    signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    for number in _PASSED:  # Being blocked as well, they still reach `sigwaitinfo`.
        signal.signal(number, signal.SIG_IGN)
    child = os.posix_spawn(argv[0], argv, os.environ, setsigmask=())
    while True:
        received = signal.sigwaitinfo(awaited)
        pid, status = os.waitpid(child, os.WNOHANG)
        if pid:
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code
        # A terminal's own signals have no sender, and reach the command directly.
        is_ours_to_pass = received.si_pid or received.si_signo == signal.SIGHUP
        if is_ours_to_pass and received.si_signo != signal.SIGCHLD:
            _pass_on(child, received.si_signo)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
