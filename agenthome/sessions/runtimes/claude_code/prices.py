"""Estimating what one of the model's answers cost, until Claude Code gives its own figure."""

import re
from typing import Any

# Dollars for a million tokens of input, and for as many read from the cache, as Claude Code 2.1.358
# counts them. The first row that is found in the model's name applies.
_PRICES = (
    ("haiku-[34]", 1, 0.1),
    ("haiku", 0.1, 0.01),
    ("sonnet-[34]", 3, 0.3),
    (r"sonnet-5(?!-\d\b)", 2, 0.2),
    ("sonnet", 2, 0.1),
    (r"opus-(4|5(?!-\d\b))", 5, 0.5),
    (r"(fable|mythos)-5(?!-\d\b)", 10, 1),
    ("(fable|mythos)-5-1", 10, 0.25),
    ("fable|mythos", 8, 0.2),
    ("", 4, 0.2),  # The later versions of Opus, and any model that Claude Code does not know.
)
# As multiples of the price of input.
_OUTPUT, _CACHED_FOR_MINUTES, _CACHED_FOR_AN_HOUR = 5, 1.25, 2


def estimate(model: str, usage: dict[str, Any]) -> float:
    of_input, of_cache = next(prices for name, *prices in _PRICES if re.search(name, model))
    for_an_hour = (usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0
    for_minutes = (usage.get("cache_creation_input_tokens") or 0) - for_an_hour
    as_input = usage["input_tokens"] + _OUTPUT * usage["output_tokens"]
    as_input += _CACHED_FOR_MINUTES * for_minutes + _CACHED_FOR_AN_HOUR * for_an_hour
    read = usage.get("cache_read_input_tokens") or 0
    return float(of_input * as_input + of_cache * read) / 1e6
