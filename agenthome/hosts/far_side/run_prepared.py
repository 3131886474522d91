"""Running the command that a call prepared. Its environment has secrets, so it came in a file."""

import json
import os
import signal
import sys
from pathlib import Path


def main(path: Path) -> int:
    if not path.exists():
        print("error: a command for a host can run only once", file=sys.stderr)
        return 126
    command = json.loads(path.read_bytes())  # Importing `Command` would delay each `exec`.
    path.unlink()
    argv, env = command["argv"], command["env"]
    terminal = {"TERM": os.environ["TERM"]} if "TERM" in os.environ else {}
    try:
        os.chdir(command["cwd"])
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        os.execvpe(argv[0], argv, {**env, **terminal, "PWD": os.getcwd()})
    except OSError as error:
        print(f"error: cannot run {argv[0]}: {error.strerror}", file=sys.stderr)
        return 127 if isinstance(error, FileNotFoundError) else 126


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
