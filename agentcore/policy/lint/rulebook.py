"""The clauses of a policy, indexed so that thousands need not be compared in pairs."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ..rules import KINDS, STRICTNESS, Kind, Verdict
from .scopes import Scope, scopes_of
from .written import Clause


class Rulebook:
    def __init__(self, clauses: Sequence[Clause]) -> None:
        self.clauses = clauses
        self._by_clue: dict[Kind, dict[str, list[tuple[Clause, Scope]]]] = {kind: {} for kind in KINDS}
        scopes = [(clause, scope) for clause in clauses for scope in clause.scopes]
        frequency = Counter(clue for _, scope in scopes for clue in scope.clues)
        for clause, scope in scopes:
            rarest = min(filter(None, scope.clues), key=frequency.__getitem__, default="")
            self._by_clue[clause.rule.kind].setdefault(rarest, []).append((clause, scope))

    def having(self, kind: Kind, *decisions: Verdict) -> list[Clause]:
        return [each for each in self.clauses if each.rule.kind == kind and each.rule.decision in decisions]

    def around(self, kind: Kind, scope: Scope) -> Iterator[tuple[Clause, Scope]]:
        """The clauses whose pattern covers the scope, whatever their `except` takes out again."""
        by_clue, text = self._by_clue[kind], scope.text
        for clue in [clue for clue in by_clue if clue in text]:
            for clause, outer in by_clue[clue]:
                if all(map(text.__contains__, outer.clues)) and outer.covers(scope):
                    yield clause, outer

    def decider(self, kind: Kind, example: str) -> Clause | None:
        """The strictest clause that certainly applies to this command or name."""
        (scope,) = scopes_of(kind, example)
        applying = (
            clause
            for clause, _ in self.around(kind, scope)
            if not any(exception.may_overlap(scope) for exception in clause.exceptions)
        )
        return max(applying, key=lambda clause: STRICTNESS[clause.rule.decision], default=None)

    def command_grants(self) -> list[Clause]:
        """The clauses that let a shell run without asking."""
        stops = (self.decider("tool", "bash"), self.decider("exec", "*"))
        if any(clause and clause.rule.decision != "allow" for clause in stops):
            return []
        return self.having("exec", "allow")
