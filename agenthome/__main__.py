"""The `agenthome` command."""

import gc
import os
import sys

from agenthome import cli


def _open_closed_streams() -> None:
    """Left closed, a stream's number would go to the next file that we open, such as a lock."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            stream = open(os.devnull, mode, encoding="utf-8")  # noqa: SIM115
            os.set_inheritable(stream.fileno(), True)
            setattr(sys, name, stream)


def main() -> None:
    _open_closed_streams()
    # In another encoding, an accented path in a lease would not match the file that it names.
    if sys.getfilesystemencoding() != "utf-8":
        os.execv(sys.executable, [sys.executable, "-P", "-Xutf8", "-m", "agenthome", *sys.argv[1:]])
    # Looking for cycles among the modules, as they load and at exit, is a fifth of a quick command.
    gc.set_threshold(200_000)
    status = cli.main.run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


if __name__ == "__main__":
    main()
