"""Jinja's sandbox, with bounds on the work that a slip in a template can cause."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from jinja2 import nodes
from jinja2.compiler import CodeGenerator, Frame
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

MAX_PROMPT_CHARACTERS = 32 << 20
MAX_LOOP_ROUNDS = 5_000_000  # of all loops together
MAX_POWER_BITS = 10_000


class _CountingLoops(CodeGenerator):
    def visit_For(self, node: nodes.For, frame: Frame) -> None:
        counter = nodes.EnvironmentAttribute("counted")
        node.iter = nodes.Call(counter, [node.iter], [], None, None, lineno=node.lineno)
        super().visit_For(node, frame)


class BoundedEnvironment(ImmutableSandboxedEnvironment):
    code_generator_class = _CountingLoops
    intercepted_binops = frozenset({"*", "**"})
    rounds = 0

    def counted(self, items: Iterable[Any]) -> Iterator[Any]:
        for item in items:
            self.rounds += 1
            if self.rounds > MAX_LOOP_ROUNDS:
                raise ValueError(f"the loops are over the limit of {MAX_LOOP_ROUNDS:,} rounds")
            yield item

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        match operator, left, right:
            case ("*", Sequence() as items, int(times)) | ("*", int(times), Sequence() as items):
                if len(items) * times > MAX_PROMPT_CHARACTERS:
                    raise ValueError(f"the repetition is over the limit of {MAX_PROMPT_CHARACTERS:,} items")
            case "**", int(base), int(exponent) if (base.bit_length() - 1) * exponent > MAX_POWER_BITS:
                raise ValueError(f"the power is over the limit of {MAX_POWER_BITS:,} bits")
        return super().call_binop(context, operator, left, right)
