"""Files with holes, such as a VM's disk. Copied byte by byte, they would take their full size."""

import errno
import os
from collections.abc import Iterable, Iterator
from typing import IO

Extent = tuple[int, int]
"""Where a run of data starts, and its length."""

_CHUNK = 1 << 20


def extents(file: IO[bytes]) -> list[Extent]:
    """The parts of a file that hold data."""
    descriptor, parts, end = file.fileno(), [], 0
    info = os.fstat(descriptor)
    if info.st_blocks * 512 >= info.st_size:
        return [(0, info.st_size)]
    try:
        while end < info.st_size:
            start = os.lseek(descriptor, end, os.SEEK_DATA)
            end = min(os.lseek(descriptor, start, os.SEEK_HOLE), info.st_size)
            parts.append((start, end - start))
    except OSError as error:
        if error.errno != errno.ENXIO:  # ENXIO only means that the rest of the file is a hole.
            return [(0, info.st_size)]
    finally:
        os.lseek(descriptor, 0, os.SEEK_SET)
    return parts


def chunks(file: IO[bytes], parts: Iterable[Extent]) -> Iterator[tuple[int, bytes]]:
    """The data of these parts, piece by piece, each with its position."""
    for start, length in parts:
        for position in range(start, start + length, _CHUNK):
            file.seek(position)
            yield position, file.read(min(_CHUNK, start + length - position))


def copy(source: IO[bytes], target: IO[bytes], parts: Iterable[Extent], size: int) -> None:
    for position, data in chunks(source, parts):
        target.seek(position)
        target.write(data)
    target.truncate(size)
    target.flush()
