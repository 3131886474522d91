"""Runs bubblewrap, and passes signals on to the command inside it.

Bubblewrap does not forward signals. The first one, even Ctrl-C, kills it and the whole sandbox. So
bubblewrap is started with these signals ignored. The command inside is prefixed with
`RESET_SIGNALS`, which restores their default handling.
"""

import os
import signal
import sys
from contextlib import suppress

RESET_SIGNALS = ("env", "--default-signal", "/bin/sh", "-c", 'exec "$@"', "sh")

_FORWARDED = (
    signal.SIGINT,
    signal.SIGTERM,
    signal.SIGHUP,
    signal.SIGQUIT,
    signal.SIGUSR1,
    signal.SIGUSR2,
)


def _forward(bubblewrap: int, number: int, *, has_init: bool) -> None:
    import psutil

    with suppress(psutil.Error):
        inside = psutil.Process(bubblewrap).children()
        if has_init:  # That is bubblewrap's child, and its first child is the command.
            inside = [child for init in inside for child in init.children()]
        if inside:
            first = min(inside, key=lambda process: (process.create_time(), process.pid))
            first.send_signal(number)
        else:
            os.kill(bubblewrap, signal.SIGKILL)


def main(argv: list[str]) -> int:
    awaited = {*_FORWARDED, signal.SIGCHLD}
    signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    for number in _FORWARDED:  # They are also blocked, so `sigwaitinfo` still receives them.
        signal.signal(number, signal.SIG_IGN)
    child = os.posix_spawn(argv[0], argv, os.environ, setsigmask=())
    while True:
        received = signal.sigwaitinfo(awaited)
        pid, status = os.waitpid(child, os.WNOHANG)
        if pid:
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code
        # Signals from the terminal have no sender. All but SIGHUP reach the command directly.
        should_forward = received.si_pid or received.si_signo == signal.SIGHUP
        if should_forward and received.si_signo != signal.SIGCHLD:
            _forward(child, received.si_signo, has_init="--unshare-pid" in argv)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
