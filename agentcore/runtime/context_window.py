"""Whether a request fits the model's window, judged before it is sent."""

from msgspec import Struct

from ..accounting import tokens
from ..contracts.provider import ModelRequest
from ..messages import Message, Usage
from ..providers.catalogue import look_up
from .settings import Settings

COMPACT_AT = 0.8  # of the window
ASSUMED_WINDOW = 128_000
_WORTH_A_LOOK_UP = 20_000  # below this, any model in the catalogue has room, and loading it is slow
# Outside these, the server's count is no check on ours: it has cut the prompt, or makes its figures up.
_PLAUSIBLE, _SCALE = 0.5, (0.75, 2.0)


class RequestBudget(Struct, frozen=True):
    """How one request fits the model's window, in tokens."""

    input: int  # estimated
    margin: int  # for the error in that estimate
    output_reserve: int
    total: int  # those three and the overhead
    window: int
    assumed: bool  # nothing says how large the window is
    overhead: int = 0  # what the host says is added to each request on its way
    margin_ratio: float = 0.1

    @property
    def compaction_threshold(self) -> int:
        """The estimated input at which compaction starts."""
        usable = min(self.window * COMPACT_AT, self.window - self.output_reserve) - self.overhead
        return int(usable / (1 + self.margin_ratio))

    @property
    def needs_compaction(self) -> bool:
        return self.input > self.compaction_threshold

    comfortable, is_crowded = compaction_threshold, needs_compaction  # their names in 0.1.0


class Meter:
    """Estimates the size of one conversation's requests, measuring each message once."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._window = settings.context_limit or settings.provider.context_window
        self._looked_up = self._window is not None
        self.scale = 1.0  # the server's count for each token of our estimate
        self._surplus = 0  # what the last report showed beyond that
        self._reported = 0
        self._must_fall_below: float | None = None
        self._trusted = True
        self._fixed: tuple[object, object, int] = (None, None, 0)
        self._measured: tuple[int, Message | None, int] = (0, None, 0)

    def budget(self, request: ModelRequest, *, exact_window: bool = False) -> RequestBudget:
        estimate = round(self._estimate(request) * self.scale) + self._surplus
        if not self._looked_up and (exact_window or estimate > _WORTH_A_LOOK_UP):
            listed = look_up(self._settings.provider, Usage())
            self._window, self._looked_up = listed and listed.context_window, True
        ratio, overhead = self._settings.context_margin, self._settings.context_overhead
        margin, reserve = round(estimate * ratio), self._settings.provider.output_reserve(request)
        total = estimate + margin + overhead + reserve
        window = self._window or ASSUMED_WINDOW
        return RequestBudget(estimate, margin, reserve, total, window, not self._window, overhead, ratio)

    def fixed_part(self, request: ModelRequest) -> int:
        """Return the tokens of the system prompt and the tools."""
        if self._fixed[0] is not request.system or self._fixed[1] is not request.tools:
            self._fixed = (
                request.system,
                request.tools,
                tokens.of_text(request.system) + tokens.of_tools(request.tools),
            )
        return self._fixed[2]

    def correct(self, request: ModelRequest, usage: Usage) -> None:
        """Adjust later estimates by what the server counted for this request."""
        estimate = self._estimate(request)
        counted = usage.input_tokens - self._settings.context_overhead
        if self._must_fall_below and counted >= self._must_fall_below:
            self._trusted, self.scale = False, 1.0  # a count that no compaction moves is not of this request
        self._reported, self._must_fall_below = counted, None
        if self._trusted and counted >= estimate * _PLAUSIBLE:
            self.scale = min(max(counted / estimate, _SCALE[0]), _SCALE[1])
            self._surplus = max(0, counted - round(estimate * self.scale))

    def reset(self, *, smaller: bool) -> None:
        """Forget what was measured, since the history was replaced."""
        self._must_fall_below = self._reported if smaller and self._surplus else None
        self._measured, self._surplus = (0, None, 0), 0

    def _estimate(self, request: ModelRequest) -> int:
        messages = request.messages
        count, last, total = self._measured
        if not 0 < count <= len(messages) or messages[count - 1] is not last:
            count = total = 0
        total += sum(map(tokens.of_message, messages[count:]))
        self._measured = len(messages), messages[-1] if messages else None, total
        return self.fixed_part(request) + total
