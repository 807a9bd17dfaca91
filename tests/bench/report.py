"""Figures, and the machine that gave them, as Markdown."""

import os
import platform
import re
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Row:
    figure: str
    value: float
    unit: str
    target: str = ""


def heading(runs, quick):
    model = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"Hardware: {model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"{memory:.0f} GiB. {platform.system()} {platform.release()}, Python {platform.python_version()}. "
        f"Load at the start: {os.getloadavg()[0]:.1f}. Runs behind each median: {runs}."
        + (" Quick sizes: do not quote these figures." if quick else "")
    )


def table(name, rows):
    lines = [f"| {row.figure} | {_number(row.value)} {row.unit} | {row.target} |" for row in rows]
    return "\n".join(["", f"## {name}", "", "| Figure | Value | Target |", "|---|--:|---|", *lines])


def _number(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
