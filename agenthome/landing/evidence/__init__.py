"""What shows that a merge works: `land.check`, run with the work's tests and with main's."""

from typing import TYPE_CHECKING

from agenthome import lazy

if TYPE_CHECKING:
    from agenthome.landing.evidence import mains_tests as mains_tests
else:
    mains_tests = lazy.Module("agenthome.landing.evidence.mains_tests")
