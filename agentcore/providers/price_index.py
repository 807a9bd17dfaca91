"""The usual answers of genai-prices, worked out ahead by scripts/generate.py.

Loading that library takes as long as our whole start, and a third more memory. The index never gives another
answer than the library would: where it cannot be sure, it gives none.
"""

import os
import sys
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import cache
from importlib.util import find_spec

import msgspec
from msgspec import Struct

from ..messages import Usage

INDEX_FILE = os.path.join(os.path.dirname(__file__), "price_index.json")


class Entry(Struct, frozen=True, array_like=True):
    """One model's prices, in US dollars for a million tokens, and when they hold."""

    input: Decimal
    output: Decimal
    cached_input: Decimal
    cache_write: Decimal
    context_window: int | None
    below_input_tokens: int | None  # a larger request may cost more a token
    since: date | None

    def holds_for(self, usage: Usage) -> bool:
        input_tokens = max(usage.input_tokens, usage.cached_tokens + usage.cache_write_tokens)
        is_small_enough = self.below_input_tokens is None or input_tokens < self.below_input_tokens
        return is_small_enough and (self.since is None or self.since <= datetime.now(UTC).date())

    def cost(self, usage: Usage) -> float:
        fresh = max(0, usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens)
        cached = usage.cached_tokens * self.cached_input + usage.cache_write_tokens * self.cache_write
        return float((fresh * self.input + cached + usage.output_tokens * self.output) / 1_000_000)


class Index(Struct, frozen=True):
    genai_prices: str  # the version that it was made from
    models: dict[str, Entry]  # by the catalogue's `PROVIDER:NAME`


def find_entry(catalogue_id: str, name: str, usage: Usage) -> Entry | None:
    """Return the prices for this usage, or None if the library must be asked."""
    if "genai_prices" in sys.modules:  # it costs nothing more now, and a host may have updated its prices
        return None
    entry = _entries().get(f"{catalogue_id}:{name}")
    return entry if entry and entry.holds_for(usage) else None


@cache
def _entries() -> dict[str, Entry]:
    """Read the index, which is empty unless it was made from the version that is installed."""
    with open(INDEX_FILE, "rb") as file:
        index = msgspec.json.decode(file.read(), type=Index)
    # This does without importlib.metadata, which is itself slow to load.
    library = find_spec("genai_prices")
    site = os.path.dirname(os.path.dirname(library.origin)) if library and library.origin else ""
    is_current = site and os.path.isdir(f"{site}/genai_prices-{index.genai_prices}.dist-info")
    return index.models if is_current else {}
