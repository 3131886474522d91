"""What a runtime reports that it has used."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Usage:
    tokens: int = 0
    cost_usd: float | None = None
