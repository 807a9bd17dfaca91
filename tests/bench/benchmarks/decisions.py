"""What judging a command costs under a large policy."""

import time
from statistics import median

from agentcore import Effect, Policy
from agentcore.policy.engine import Engine
from agentcore.policy.places import Places
from tests.bench.report import Row

COMMANDS = [
    "git status --short",
    "cd api && pytest -q tests/test_{n}.py 2>&1 | tail -20",
    "grep -rn 'def handler_{n}' src --include='*.py' | head",
    "npm run build > build-{n}.log",
    'git add -A && git commit -m "Fix case {n}"',
]


def run(bench):
    policy = Policy.load("coding")
    for number in range(200 - len(policy.rules)):
        policy = policy.deny("exec", f"{('git', 'npm', f'tool{number}')[number % 3]} verb{number}")
    engine = Engine(policy, Places.find("."))
    times = []
    for number in range(bench.size(5000, quick=50)):
        effect = Effect("exec", COMMANDS[number % len(COMMANDS)].format(n=number))
        started = time.perf_counter()
        decision = engine.judge(effect)
        times.append(time.perf_counter() - started)
        assert decision.allowed
    yield Row("A decision on a usual command, 200 rules", median(times) * 1000, "ms", "under 0.3")
