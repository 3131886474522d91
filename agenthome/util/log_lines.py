"""Reading a log of any size from either end, one block at a time.

Only complete lines are read, so no lock is needed. A line longer than a block is not given whole.
"""

import os
from collections.abc import Iterator
from typing import BinaryIO

_BLOCK = 1 << 18


def after(log: BinaryIO, position: int) -> tuple[list[bytes], int]:
    """The next lines, and the position after them."""
    block = os.pread(log.fileno(), _BLOCK, position)
    *lines, unfinished = block.split(b"\n")
    if len(unfinished) == _BLOCK:
        return [], position + _BLOCK
    return lines, position + len(block) - len(unfinished)


def backwards(log: BinaryIO, word: bytes = b"") -> Iterator[tuple[bytes, int]]:
    """The lines that have `word` in any case, from the last, each with the position after it."""
    end, word = os.fstat(log.fileno()).st_size, word.lower()
    while end:
        start = max(0, end - _BLOCK)
        block = os.pread(log.fileno(), end - start, start)
        # The first line may have begun earlier, so it is left to the block before this one.
        skipped = block.find(b"\n", 0, -1) + 1 if start else 0
        if word in block.lower():
            *lines, unfinished = block[skipped:].split(b"\n")
            position = start + len(block) - len(unfinished)
            for line in reversed(lines):
                if word in line.lower():
                    yield line, position
                position -= len(line) + 1
        end = start + skipped
