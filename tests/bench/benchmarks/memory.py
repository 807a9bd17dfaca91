"""Recall by keyword from a large store."""

import random
import time
from functools import partial
from itertools import accumulate, product
from statistics import median

from agentcore.extensions.memory.database import Database
from agentcore.extensions.memory.store import KeywordStore, insert
from agentcore.extensions.memory.tools import MAX_RECALLED
from tests.bench import BenchError
from tests.bench.bench import scratch_project
from tests.bench.report import Row

COMMON = """
    test build file error run fail config module service deploy cache database version request timeout
    migration release docker python client server schema token branch lint package queue retry log index
    """
SENTENCES = (
    "The {} {} in {path} fails when the {} {} is missing.",
    "Run the {} {} before {function}, or the {} will not {}.",
    "{function} takes its {} from the {} {}, and not from {}.",
    "We chose {} over {} for the {} because of a {} in {path}.",
)


def run(bench):
    count = bench.size(100_000, quick=2000)
    writer = Writer()
    common = COMMON.split()
    queries = {
        "a question": "Why does the database migration fail after a deploy to staging?",
        "an identifier": writer.function(),
        "the most common word": common[0],
        "the 5 most common words": " ".join(common[:5]),
        "the 30 most common words": " ".join(common),
        "a pasted log of 1 MB": " ".join(writer.memory() for _ in range(8000))[:1_000_000],
    }
    with scratch_project() as project:
        path = str(project.root / "memory.sqlite")
        with Database(path).transaction(write=True) as connection:
            for _ in range(count):
                insert(connection, "note", writer.memory())
        store = KeywordStore(Database(path))
        trials = [partial(store.search, query, MAX_RECALLED) for query in queries.values()]
        *recalls, opening = bench.interleave([partial(_ms, t) for t in (*trials, partial(Database, path))])
    for name, times in zip(queries, recalls, strict=True):
        yield Row(f"Recall from {count:,} memories: {name}", median(times), "ms", "under 50")
    yield Row("Opening that store and checking it for damage", median(opening), "ms")


def _ms(work):
    started = time.perf_counter()
    if not work():
        raise BenchError("A recall found nothing.")
    return (time.perf_counter() - started) * 1000


class Writer:
    """Notes of one to three sentences, with words as unevenly spread as in real text (Zipf's law)."""

    def __init__(self):
        syllables = ["".join(pair) for pair in product("bdklmnprtv", "aiu")]
        self._words = [*COMMON.split(), *map("".join, product(syllables, repeat=3))]
        self._weights = list(accumulate(1 / rank for rank in range(1, len(self._words) + 1)))
        self._random = random.Random(0)

    def memory(self):
        return " ".join(
            sentence.format(
                *self._pick(4), path="src/{}/{}.py".format(*self._pick(2)), function=self.function()
            )
            for sentence in self._random.sample(SENTENCES, self._random.randint(1, 3))
        )

    def function(self):
        return "_".join(self._pick(2)) + "()"

    def _pick(self, count):
        return self._random.choices(self._words, cum_weights=self._weights, k=count)
