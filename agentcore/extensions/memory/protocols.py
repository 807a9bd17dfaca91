"""The parts that a host may replace. They are called in worker threads, so they may block."""

from collections.abc import Sequence
from typing import Literal, Protocol

from msgspec import Struct

EntryKind = Literal["note", "summary"]


class MemoryEntry(Struct, frozen=True):
    id: int
    kind: EntryKind
    content: str


class MemoryBackend(Protocol):
    """An `AgentError` ends a run that is starting. Later, it is the error of the tool that met it."""

    def add(self, kind: EntryKind, content: str) -> int:
        """Gives the memory's id."""

    def get(self, id: int) -> MemoryEntry | None: ...

    def update(self, id: int, content: str) -> bool:
        """False if there is no such memory."""

    def delete(self, id: int) -> bool:
        """False if there is no such memory."""

    def newest(self, limit: int) -> Sequence[MemoryEntry]: ...

    def search(self, query: str, limit: int) -> Sequence[MemoryEntry]:
        """The best first. The same memories and query give the same answer."""


class MemoryProvider(Protocol):
    def __call__(self, prompt: str, backend: MemoryBackend, /) -> Sequence[MemoryEntry]:
        """What to show the model with this prompt, the best first. A preview asks too."""


class Embedder(Protocol):
    name: str  # vectors are stored under it, so it changes whenever they would
    threshold: float  # the cosine similarity from which two texts count as related

    def embed(self, texts: Sequence[str], /) -> Sequence[Sequence[float]]: ...
