"""Regular expressions that are compiled on first use."""

import copy
import pkgutil
import re
from importlib import import_module
from pathlib import Path

import pytest

import agentcore
from agentcore.util.lazy_regex import _LazyPattern, lazy_regex


def test_it_acts_as_the_compiled_pattern():
    lazy, compiled = lazy_regex("(?P<word>a+)", re.I), re.compile("(?P<word>a+)", re.I)
    for each in (lazy, lazy, copy.deepcopy(lazy)):
        assert each.sub(r"<\g<word>>", "bAab") == "b<Aa>b"
        assert (each.pattern, each.flags, each.groups) == (compiled.pattern, compiled.flags, compiled.groups)


def test_a_broken_pattern_fails_only_when_it_is_used():
    broken = lazy_regex("(")
    with pytest.raises(re.error):
        broken.match("")


def test_all_of_ours_compile():
    patterns = [
        value
        for module in pkgutil.walk_packages(agentcore.__path__, "agentcore.")
        if "lazy_regex" in Path(module.module_finder.find_spec(module.name).origin).read_text()
        for value in vars(import_module(module.name)).values()
        if isinstance(value, _LazyPattern)
    ]
    assert len(patterns) > 50
    assert all(each.groups >= 0 for each in patterns)
