"""Our sandbox on macOS."""

from agenthome.sessions.confinement.policy import Paths

_RULES = {
    "write": "(allow file-read* file-write* {0})",
    "read": "(allow file-read* {0}) (deny file-write* {0})",
    "hide": "(deny file-read* file-write* {0}) (deny network-outbound (remote unix-socket {0}))",
}
_START = '(version 1) (allow default) (deny file-write*) (allow file-write* (subpath "/dev"))'
_ONLY_LOCALHOST = (
    '(deny network-outbound (remote ip)) (allow network-outbound (remote ip "localhost:*"))'
)


def prefix(paths: Paths, *, has_network: bool) -> list[str]:
    """The words to put before a command. The last rule that matches a path wins.

    Paths are given as parameters, so that none is read as a part of the profile.
    """
    rules, parameters = [_START], []
    for number, path in enumerate(sorted(paths, key=lambda path: len(path.parts))):
        rules.append(_RULES[paths[path]].format(f'(subpath (param "PATH{number}"))'))
        parameters += ["-D", f"PATH{number}={path}"]
    if not has_network:
        rules.append(_ONLY_LOCALHOST)
    return ["/usr/bin/sandbox-exec", *parameters, "-p", "\n".join(rules), "--"]
