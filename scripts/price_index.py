"""Makes agentcore/providers/price_index.json from the installed genai-prices."""

from collections.abc import Iterator
from datetime import UTC, datetime
from decimal import Decimal

import genai_prices
import msgspec
from genai_prices.data import providers
from genai_prices.types import StartDateConstraint, TieredPrices

from agentcore.providers.price_index import Entry, definition_checksum

_PROVIDERS = ("anthropic", "openai")
_AFTER_ALL_CHANGES = datetime(9999, 1, 1, tzinfo=UTC)


def price_index() -> str:
    encode = msgspec.json.Encoder(decimal_format="number").encode
    lines = ",\n".join(f'"{name}": {encode(entry).decode()}' for name, entry in _entries())
    return f"{{\n{lines}\n}}\n"


def _entries() -> Iterator[tuple[str, Entry]]:
    for provider in providers:
        for model in provider.models if provider.id in _PROVIDERS else ():
            if entry := _entry(provider.id, model.id):
                yield f"{provider.id}:{model.id}", entry


def _entry(provider: str, name: str) -> Entry | None:
    """Ask the library for a model's latest prices. Return None unless they are plain rates for tokens."""

    def ask(**tokens: int) -> genai_prices.types.PriceCalculation:
        usage = genai_prices.Usage(**tokens)
        return genai_prices.calc_price(
            usage, name, provider_id=provider, genai_request_timestamp=_AFTER_ALL_CHANGES
        )

    def rate(**tokens: int) -> Decimal:
        return Decimal(f"{(ask(**tokens).total_price * 1_000_000).normalize():f}")

    try:
        found = ask()
    except LookupError:
        return None
    periods = found.model.prices if isinstance(found.model.prices, list) else []
    conditions = [period.constraint for period in periods if period.constraint]
    only_dates = all(isinstance(each, StartDateConstraint) for each in conditions)
    checksum = definition_checksum(provider, name)
    if found.total_price or found.model.id != name or not only_dates or checksum is None:
        return None
    tiered = [price for price in vars(found.model_price).values() if isinstance(price, TieredPrices)]
    return Entry(
        input=rate(input_tokens=1),
        output=rate(output_tokens=1),
        cached_input=rate(input_tokens=1, cache_read_tokens=1),
        cache_write=rate(input_tokens=1, cache_write_tokens=1),
        context_window=found.model.context_window,
        below_input_tokens=min((tier.start for price in tiered for tier in price.tiers), default=None),
        since=max((each.start_date for each in conditions), default=None),
        checksum=checksum,
    )
