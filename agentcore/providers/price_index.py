"""The usual answers of genai-prices, worked out ahead by scripts/generate.py.

Loading that library takes as long as our whole start, and a third more memory. An entry holds only while the
installed version defines its model in the very words that it was made from. Otherwise the library is asked.
"""

import mmap
import os
import sys
import zlib
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from functools import lru_cache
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
    checksum: int  # of the definition that it was made from

    def holds_for(self, usage: Usage) -> bool:
        input_tokens = max(usage.input_tokens, usage.cached_tokens + usage.cache_write_tokens)
        is_small_enough = self.below_input_tokens is None or input_tokens < self.below_input_tokens
        return is_small_enough and (self.since is None or self.since <= datetime.now(UTC).date())

    def cost(self, usage: Usage) -> float:
        fresh = max(0, usage.input_tokens - usage.cached_tokens - usage.cache_write_tokens)
        cached = usage.cached_tokens * self.cached_input + usage.cache_write_tokens * self.cache_write
        return float((fresh * self.input + cached + usage.output_tokens * self.output) / 1_000_000)


def find_entry(catalogue_id: str, name: str, usage: Usage) -> Entry | None:
    """Return the prices for this usage, or None if the library must be asked."""
    if "genai_prices" in sys.modules:  # it costs nothing more now, and a host may have updated its prices
        return None
    entry = _current_entry(catalogue_id, name)
    return entry if entry and entry.holds_for(usage) else None


def definition_checksum(catalogue_id: str, name: str) -> int | None:
    """Return the CRC of a model's definition in the library's data file, or None if it is not found there."""
    library = find_spec("genai_prices")
    if not (library and library.origin):
        return None
    with (
        suppress(OSError, ValueError),
        open(os.path.join(os.path.dirname(library.origin), "data.py"), "rb") as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as source,
    ):
        provider = source.find(f" id='{catalogue_id}',".encode())
        start = source.find(f" id='{name}',".encode(), provider)
        end = source.find(b"ModelInfo(", start)
        if 0 <= provider < start < end:
            return zlib.crc32(source[start:end])
    return None


@lru_cache(maxsize=64)
def _current_entry(catalogue_id: str, name: str) -> Entry | None:
    with open(INDEX_FILE, "rb") as file:
        entry = msgspec.json.decode(file.read(), type=dict[str, Entry]).get(f"{catalogue_id}:{name}")
    return entry if entry and entry.checksum == definition_checksum(catalogue_id, name) else None
