"""Helpers that know nothing about agents."""

from typing import TYPE_CHECKING

from agenthome import lazy

if TYPE_CHECKING:
    from concurrent import futures as futures
else:
    futures = lazy.Module("concurrent.futures")
