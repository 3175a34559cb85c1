"""Token counts as a provider bills them."""

from typing import Any

from msgspec import Struct

from ports.values import JsonObject


class Tokens(Struct, frozen=True):
    input: int  # includes cache reads and writes
    output: int  # includes reasoning
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0  # the share of cache_write that lives for an hour
    reasoning: int = 0


def count(usage: JsonObject, *path: str) -> int:
    """The number at `path`, or 0 if anything else is there: odd usage must not cost a good reply."""
    value: Any = usage
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return int(value) if isinstance(value, int | float) and 0 <= value < 2**40 else 0


def openai_tokens(usage: JsonObject, sent: str, received: str) -> Tokens:
    """Both OpenAI APIs report the same figures, under different names."""
    details = f"{sent}_details"
    input_tokens = count(usage, sent)
    return Tokens(
        input=input_tokens,
        # Some compatible servers count reasoning only in the total.
        output=max(
            count(usage, received), count(usage, "total_tokens") - input_tokens if input_tokens else 0
        ),
        cache_read=count(usage, details, "cached_tokens") or count(usage, "prompt_cache_hit_tokens"),
        cache_write=count(usage, details, "cache_write_tokens"),
        reasoning=count(usage, f"{received}_details", "reasoning_tokens"),
    )
