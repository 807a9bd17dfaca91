"""Real command lines, by models and by people. They are parsed, and never run."""

import json
from collections import Counter
from pathlib import Path

import pytest

from agentcore.policy.shell import analyse

pytestmark = pytest.mark.shared

COMMANDS = Path(__file__).resolve().parents[3] / "shared" / "commands.jsonl"
BY_PEOPLE = "TellinaTool/nl2bash"


def test_few_of_the_commands_that_models_write_are_unknown():
    total, unknown = Counter(), Counter()
    for row in map(json.loads, COMMANDS.read_bytes().splitlines()):
        analysis = analyse(row["command"])
        assert analysis.refusal is None, row
        total[row["source"]] += 1
        unknown[row["source"]] += bool(analysis.unknowns)
    for source, count in total.items():
        print(f"{source}: {unknown[source]} of {count} unknown ({unknown[source] / count:.1%})")
    del total[BY_PEOPLE], unknown[BY_PEOPLE]
    assert unknown.total() < 0.02 * total.total()
