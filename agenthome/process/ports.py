"""Ten ports for each agent, below the range that the system gives to outgoing connections."""

import errno
import socket
from collections.abc import Collection
from itertools import chain
from pathlib import Path

from agenthome.errors import FailedError
from agenthome.state import locate

SIZE = 10
_BLOCKS = range(20_000, 32_760, SIZE)


def allocate(store: Path, taken: Collection[int]) -> int:
    """The first port of a free block. Teams start at different places, so that they rarely meet."""
    start = int(locate.fingerprint(store), 16) % len(_BLOCKS)
    for first in chain(_BLOCKS[start:], _BLOCKS[:start]):
        if first not in taken and all(map(_is_free, range(first, first + SIZE))):
            return first
    raise FailedError("no_ports", "no ten ports in a row are free", "Retire some agents.")


def _is_free(port: int) -> bool:
    for family, host in ((socket.AF_INET, ""), (socket.AF_INET6, "::")):
        try:
            with socket.socket(family) as probe:
                probe.bind((host, port))
        except OSError as error:
            if error.errno == errno.EADDRINUSE:  # Any other error means no such network.
                return False
    return True
