"""Which tests a JUnit report shows to have run, and which of them a later report lacks."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import BinaryIO
from xml.etree import ElementTree

from msgspec import Struct

from ...util.text import count, some_names

_LINE_NUMBER = r" \(line \d+\)"  # in the name of a Rust doctest, and changed by any edit above it
# What runners report in place of the tests of a file that does not load.
_FILE_THAT_FAILED = r"collection failure|failed to run|\[(build|setup) failed\]|^TestMain$|\.[cm]?[jt]sx?$"


class Tests(Struct, frozen=True):
    """The tests of one run of the check, by name. A name that several tests have is listed for each."""

    passed: list[str] = []
    failed: list[str] = []
    skipped: list[str] = []
    unloaded: list[str] = []  # files whose tests could not start

    @classmethod
    def read(cls, reports: Iterable[BinaryIO]) -> "Tests":
        """Raises `ElementTree.ParseError` if a report is no XML."""
        tests = cls()
        for case in (case for report in reports for case in ElementTree.parse(report).iter("testcase")):
            name = re.sub(_LINE_NUMBER, "", case.get("name", ""))
            tests._group_of(case).append("::".join(filter(None, (case.get("classname"), name))))
        return tests

    def shortfall(self, baseline: "Tests", *, tolerated: Iterable[str]) -> str | None:
        """Say how these tests fall short of the baseline, if they do. `tolerated` ones may fail."""
        ran, ran_before = Counter(self.passed + self.failed), Counter(baseline.passed + baseline.failed)
        lost = ran_before - ran
        skipped = lost & Counter(self.skipped)
        unloaded = {*baseline.unloaded} - {*self.unloaded}
        problems = {
            "no longer ran": [*(lost - skipped).elements()],
            "turned into a skip": [*skipped.elements()],
            "failed": sorted({*self.failed, *self.unloaded}.difference(tolerated)),
            "did not load at first, and no test took its place": sorted(unloaded)
            if (ran - ran_before).total() < len(unloaded)
            else [],
        }
        found = [
            f"{count(len(names), 'test')} {what}: {some_names(names)}."
            for what, names in problems.items()
            if names
        ]
        return " ".join(found) or (None if ran else "No test ran.")

    def _group_of(self, case: ElementTree.Element) -> list[str]:
        if case.find("skipped") is not None or case.get("status") in ("notrun", "disabled"):
            return self.skipped
        faults = [*case.findall("failure"), *case.findall("error")]
        if not faults:
            return self.passed
        signs = (case.get("name", ""), faults[0].get("message", "") if faults[0].tag == "error" else "")
        return self.unloaded if any(re.search(_FILE_THAT_FAILED, sign) for sign in signs) else self.failed
