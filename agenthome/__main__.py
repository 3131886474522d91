"""The `agenthome` command."""

import gc
import os
import sys
from contextlib import suppress


def _open_closed_streams() -> None:
    """A closed stream's descriptor would go to the next file that is opened, such as a lock."""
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
    if folder := os.environ.get("AGENTHOME_RELAY"):  # Only a confined agent has this.
        from agenthome.sessions.confinement import relay

        if (relayed := relay.call(folder, sys.argv[1:])) is not None:
            os._exit(relayed)
    # Garbage collection while the modules load would take a large part of a quick command's time.
    gc.set_threshold(200_000)
    from agenthome.cli import main

    status = main.run(sys.argv[1:])
    with suppress(OSError):  # If the output cannot be written, a normal exit reports that.
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)  # Python's own clean-up has nothing of ours to do, and takes milliseconds.
    sys.exit(status)


if __name__ == "__main__":
    main()
