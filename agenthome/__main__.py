"""The `agenthome` command."""

import gc
import os
import sys


def main() -> None:
    # In another encoding, an accented path in a lease would not match the file that it names.
    if sys.getfilesystemencoding() != "utf-8":
        os.execv(sys.executable, [sys.executable, "-P", "-Xutf8", "-m", "agenthome", *sys.argv[1:]])
    # Looking for cycles among the modules, as they load and at exit, is a fifth of a quick command.
    gc.set_threshold(200_000)
    from agenthome.cli.main import run

    status = run(sys.argv[1:])
    gc.freeze()
    sys.exit(status)


if __name__ == "__main__":
    main()
