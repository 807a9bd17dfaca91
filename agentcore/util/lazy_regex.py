"""Regular expressions that are compiled on first use. A run needs few of the hundreds that it imports."""

import re
from typing import Any, AnyStr, cast


class _LazyPattern:
    def __init__(self, pattern: str | bytes, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # as `copy` and `pickle` ask, of an instance that is still empty
            raise AttributeError(name)
        member = getattr(re.compile(self.pattern, self._flags), name)
        setattr(self, name, member)  # so that the next use costs nothing
        return member


def lazy_regex(pattern: AnyStr, flags: int = 0) -> re.Pattern[AnyStr]:
    """Stand in for `re.compile` in a constant. Use the result's methods: `re`'s functions refuse it."""
    return cast("re.Pattern[AnyStr]", _LazyPattern(pattern, flags))
