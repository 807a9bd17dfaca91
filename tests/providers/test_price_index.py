"""The price index against genai-prices, from which it is made."""

import random
import sys
from datetime import date
from pathlib import Path

import genai_prices
import msgspec
import pytest
from msgspec import structs

from agentcore.messages import Usage
from agentcore.providers import price_index
from agentcore.providers.price_index import find_entry
from tests.support.server import ModelServer


@pytest.fixture
def unloaded(monkeypatch):
    """Makes it look as if the library had not been loaded, which is when the index answers."""
    monkeypatch.delitem(sys.modules, "genai_prices")
    price_index._current_entry.cache_clear()
    yield
    price_index._current_entry.cache_clear()


def test_each_answer_is_the_librarys(unloaded):
    chance, answers = random.Random(0), []
    index = msgspec.json.decode(Path(price_index.INDEX_FILE).read_bytes(), type=dict[str, price_index.Entry])
    for key, listed in index.items():
        provider, _, name = key.partition(":")
        edge = listed.below_input_tokens or 1_000_000
        for size in (0, chance.randrange(edge), edge - 1, edge, edge + 1):
            read = chance.randint(0, size)
            write, output = chance.randint(0, size - read), chance.randrange(128_000)
            usage = Usage(
                input_tokens=size, output_tokens=output, cached_tokens=read, cache_write_tokens=write
            )
            if entry := find_entry(provider, name, usage):
                answers.append((provider, name, usage, entry))

    assert len(answers) > 500
    for provider, name, usage, entry in answers:
        counts = genai_prices.Usage(
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cache_read_tokens=usage.cached_tokens,
            cache_write_tokens=usage.cache_write_tokens,
        )
        found = genai_prices.calc_price(counts, name, provider_id=provider)
        assert entry.cost(usage) == float(found.total_price), (name, usage)
        assert entry.context_window == found.model.context_window


def test_a_price_that_has_not_begun_does_not_hold(unloaded):
    entry = find_entry("openai", "gpt-5.5", Usage())
    assert structs.replace(entry, since=date(2020, 1, 1)).holds_for(Usage())
    assert not structs.replace(entry, since=date(9000, 1, 1)).holds_for(Usage())


def test_a_model_that_a_later_version_defines_otherwise_gets_no_answer(unloaded, monkeypatch, tmp_path):
    source = Path(genai_prices.__file__).with_name("data.py").read_text()
    before, marker, after = source.partition(" id='claude-opus-5-5',")
    (later := tmp_path / "genai_prices").mkdir()
    (later / "__init__.py").touch()
    (later / "data.py").write_text(before + marker + after.replace("Decimal('", "Decimal('1", 1))
    monkeypatch.syspath_prepend(tmp_path)

    assert find_entry("anthropic", "claude-opus-5-5", Usage()) is None
    assert find_entry("openai", "gpt-5.5", Usage()) is not None


def test_a_version_that_keeps_its_data_elsewhere_gets_no_answer(unloaded, monkeypatch, tmp_path):
    (tmp_path / "genai_prices.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    assert find_entry("openai", "gpt-5.5", Usage()) is None


def test_a_loaded_library_is_asked_itself():
    assert find_entry("openai", "gpt-5.5", Usage()) is None


def test_a_run_loads_the_library_only_for_a_name_that_the_index_lacks(project):
    def run(name):
        with ModelServer(["Done."]) as server:
            model = ["-m", f"openai:{name}", "--base-url", server.base_url("openai")]
            ran = project.cli("run", "Go.", *model, "-o", "json", env={"PYTHONVERBOSE": "1"})
        return "import 'genai_prices'" in ran.stderr, ran.json["usage"]["cost_usd"]

    loaded, cost = run("gpt-5.5")
    assert not loaded and cost > 0
    assert run("gpt-5.5-2026-04-23") == (True, pytest.approx(cost, rel=0.05))
