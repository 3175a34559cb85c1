"""What a step costs, from genai-prices' rates and the operator's own.

The library's calculator validates the whole price list on each call, a noticeable share of a step.
So it supplies the rates, and the sum is done here.
"""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

import anyio.to_thread
from msgspec import Struct

from adapters.common.lazy import import_off_loop
from adapters.models.target import Target
from adapters.models.tokens import Tokens
from ports.errors import UsageError, suggestion

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo


class Price(Struct, frozen=True):
    listed: "ModelInfo | None"
    overrides: dict[str, float]  # under genai-prices' names

    @property
    def known(self) -> bool:
        return self.cost(Tokens(input=1, output=1)) is not None

    def cost(self, tokens: Tokens) -> float | None:
        listed = vars(self.listed.get_prices(datetime.now(UTC))) if self.listed else {}
        rates = {key: rate for key, rate in listed.items() if rate is not None} | self.overrides
        if "input_mtok" not in rates or "output_mtok" not in rates:
            return None
        write_rate = rates.get("cache_write_mtok", rates["input_mtok"])
        charges = (
            (tokens.input - tokens.cache_read - tokens.cache_write, rates["input_mtok"]),
            (tokens.cache_read, rates.get("cache_read_mtok", rates["input_mtok"])),
            (tokens.cache_write - tokens.cache_write_1h, write_rate),
            (tokens.cache_write_1h, rates.get("cache_write_1h_mtok", write_rate)),
            (tokens.output - tokens.reasoning, rates["output_mtok"]),
            (tokens.reasoning, rates.get("output_reasoning_mtok", rates["output_mtok"])),
            (1000, rates.get("requests_kcount", 0)),
        )
        return round(sum(max(amount, 0) * _tier(rate, tokens.input) for amount, rate in charges) / 1e6, 12)


def _tier(rate: Any, input_tokens: int) -> float:
    """A long prompt moves every token of the request to a dearer tier."""
    if not hasattr(rate, "tiers"):
        return float(rate)
    return float(next((tier.price for tier in reversed(rate.tiers) if input_tokens > tier.start), rate.base))


async def find_price(target: Target) -> Price:
    settings = target.settings
    overrides = {
        "input_mtok": settings.input_price,
        "output_mtok": settings.output_price,
        "output_reasoning_mtok": settings.output_price,
        "cache_read_mtok": settings.cache_read_price,
        "cache_write_mtok": settings.cache_write_price,
        "cache_write_1h_mtok": settings.cache_write_price,
    }
    seller = target.provider.settings.priced_as
    listed = None
    if seller or (seller is None and target.provider.base_url.startswith("https:")):
        await import_off_loop("genai_prices")
        listed = await anyio.to_thread.run_sync(_look_up, target, abandon_on_cancel=True)
    return Price(listed, {key: rate for key, rate in overrides.items() if rate is not None})


def _look_up(target: Target) -> "ModelInfo | None":
    """By seller or address, never by the model's name alone: anyone can serve a "gpt-4o"."""
    from genai_prices.data_snapshot import get_snapshot

    seller = target.provider.settings.priced_as
    sellers = [provider.id for provider in get_snapshot().providers]
    if seller and seller not in sellers:
        raise UsageError(
            f"[providers.{target.provider.name}] priced_as: genai-prices does not list {seller!r}; "
            + suggestion(seller, sellers)
        )
    url = None if seller else target.provider.base_url
    try:
        return get_snapshot().find_provider_model(target.model.removeprefix("models/"), None, seller, url)[1]
    except LookupError:
        return None
