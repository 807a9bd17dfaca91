"""What the agent keeps from one run to the next."""

from .extension import Memory
from .protocols import Embedder, MemoryBackend, MemoryEntry, MemoryProvider

__all__ = ["Embedder", "Memory", "MemoryBackend", "MemoryEntry", "MemoryProvider"]
