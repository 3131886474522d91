"""The methods of `Team` for checkpoints."""

from __future__ import annotations

import agenthome
from agenthome.team.base import Base


class CheckpointMethods(Base):
    def checkpoints(self, name: str) -> list[agenthome.Checkpoint]:
        """The saved states of the agent's worktree, newest first."""
        from agenthome.agents.checkpoints import listing

        return listing.checkpoints(self._teams().of(name), name)

    def rewind(
        self,
        name: str,
        checkpoint: str | None = None,
        *,
        paths: list[str] | None = None,
        dry_run: bool = False,
    ) -> agenthome.Rewound:
        """Put the agent's HEAD, index and files back as a checkpoint has them.

        By default, that is the one from before the latest losses. With `paths`, only those files
        and folders come back, and HEAD and the index stay. What was there before is saved first, as
        the checkpoint `saved`.
        """
        from agenthome.agents.checkpoints import rewind

        return rewind.rewind(self._teams().of(name), name, checkpoint, paths or (), dry_run=dry_run)
