"""Prices and context windows: the operator's own, or those of the genai-prices catalogue.

An unknown price is None, never a guess.
"""

import re
from collections.abc import Mapping
from typing import NamedTuple

from ..accounting.pricing import Price
from ..contracts.provider import Provider
from ..messages import Usage
from .price_index import find_entry
from .vendors import VENDORS


class Listing(NamedTuple):
    cost_usd: float
    context_window: int | None


class Pricing:
    def __init__(self, overrides: Mapping[str, Price]) -> None:
        """`overrides` are keyed by `PROVIDER:NAME`, or by `NAME` alone."""
        self._overrides = overrides
        self._listed: dict[str, bool] = {}

    async def is_known(self, provider: Provider) -> bool:
        return await self.cost(provider, Usage()) is not None

    async def cost(self, provider: Provider, usage: Usage) -> float | None:
        """Return what this usage costs in US dollars, or None if the model's price is not known."""
        model = provider.model
        if price := self._overrides.get(model) or self._overrides.get(model.partition(":")[2]):
            return price.of(usage)
        if (configured := provider.cost(usage)) is not None:
            return configured
        model = provider.listed_as or model
        if usage.cost_usd is not None or not _catalogue_id(model):
            return usage.cost_usd
        if model not in self._listed:  # the catalogue may take a quarter of a second to load
            from ..util.threads import to_thread_shielded

            self._listed[model] = await to_thread_shielded(lambda: look_up(provider, Usage())) is not None
        listing = look_up(provider, usage) if self._listed[model] else None
        return listing.cost_usd if listing else None


def look_up(provider: Provider, usage: Usage) -> Listing | None:
    """Find the cost of this usage, and the model's context window, in the catalogue."""
    model = provider.listed_as or provider.model
    catalogue_id, name = _catalogue_id(model), model.partition(":")[2]
    if catalogue_id is None or _is_moving_alias(name):
        return None
    if entry := find_entry(catalogue_id, name, usage):
        return Listing(entry.cost(usage), entry.context_window)
    import genai_prices

    counts = genai_prices.Usage(
        input_tokens=max(usage.input_tokens, usage.cached_tokens + usage.cache_write_tokens),
        cache_read_tokens=usage.cached_tokens,
        cache_write_tokens=usage.cache_write_tokens,
        output_tokens=usage.output_tokens,
    )
    try:
        found = genai_prices.calc_price(counts, name, provider_id=catalogue_id)
    except LookupError:
        return None
    if _is_other_claude(name, found.model.id):
        return None
    return Listing(float(found.total_price), found.model.context_window)


def _is_moving_alias(name: str) -> bool:
    """Whether the vendor points this name at newer models over time, so that any catalogue goes stale."""
    return name.endswith("latest") and not re.search(r"\d", name)


def _is_other_claude(name: str, listed: str) -> bool:
    """Whether the catalogue, which matches loosely, has taken a new Claude for an older one."""
    wanted, found = (re.search(r"claude-[a-z]+-(\d+)(?:[-.](\d)(?!\d))?", each) for each in (name, listed))
    return bool(wanted and found and wanted.groups("0") != found.groups("0"))


def _catalogue_id(model: str) -> str | None:
    vendor = VENDORS.get(model.partition(":")[0])
    return vendor.catalogue_id if vendor else None
