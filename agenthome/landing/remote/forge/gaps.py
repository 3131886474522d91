"""`Gaps`: the parts of a pull request's state that could not be read."""

from collections.abc import Iterator
from contextlib import contextmanager

from agenthome.errors import FailedError


class Gaps(dict[str, FailedError]):
    """By what was being read, the request that failed. All that was read before it is kept."""

    @contextmanager
    def reading(self, what: str) -> Iterator[None]:
        try:
            yield
        except FailedError as error:
            self.setdefault(what, error)

    @property
    def errors(self) -> list[FailedError]:
        """A refusal is no error, since the token's owner may want it so."""
        return [error for error in self.values() if error.code != "no_permission"]


@contextmanager
def unless_forbidden() -> Iterator[None]:
    """For what a token need not be allowed to read."""
    try:
        yield
    except FailedError as error:
        if error.code != "no_permission":
            raise
