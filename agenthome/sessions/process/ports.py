"""Ten ports for each agent, below the range that the system gives to outgoing connections."""

import errno
import socket
from collections.abc import Iterable
from itertools import chain
from pathlib import Path

from agenthome.errors import FailedError
from agenthome.project import locate
from agenthome.project.agent import Agent

SIZE = 10
_BLOCKS = range(20_000, 32_760, SIZE)


def allocate(store: Path, team: Iterable[Agent]) -> int:
    """The first port of a free block. Each team starts at its own offset, so clashes are rare."""
    taken = {agent.record.port for agent in team}
    start = int(locate.fingerprint(store), 16) % len(_BLOCKS)
    for first in chain(_BLOCKS[start:], _BLOCKS[:start]):
        if first not in taken and all(map(_is_free, range(first, first + SIZE))):
            return first
    hint = "Retire some agents to free their ports."
    raise FailedError("no_ports", "there is no block of ten free ports", hint)


def _is_free(port: int) -> bool:
    for family, host in ((socket.AF_INET, ""), (socket.AF_INET6, "::")):
        try:
            with socket.socket(family) as probe:
                probe.bind((host, port))
        except OSError as error:
            # Any other error means that this address family is not available.
            if error.errno == errno.EADDRINUSE:
                return False
    return True
