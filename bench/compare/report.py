"""The table, and the machine that it is true of."""

import math
import os
import platform
import re
import sqlite3
import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from . import installing

HEADING = """\
| Work | Median (least to most) | Against | Ratio | Must | Aim | Met |
|---|--:|---|--:|--:|--:|---|"""
_OURS = ("agentd-daemon", "openai", "anthropic", "google-genai", "aiohttp")
TIMES = "\N{MULTIPLICATION SIGN}"


@dataclass(frozen=True)
class Figure:
    samples: Sequence[float]
    unit: str
    name: str = ""

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    def __str__(self) -> str:
        least, most = min(self.samples), max(self.samples)
        spread = f" ({number(least)} to {number(most)})" if least != most else ""
        return f"{f'{self.name}: ' if self.name else ''}{number(self.median)} {self.unit}{spread}"


@dataclass(frozen=True)
class Line:
    """`must` and `aim` are ceilings: on the ratio if `is_relative`, and else on the figure itself."""

    work: str
    figure: Figure
    against: Figure | None = None
    must: float | None = None
    aim: float | None = None
    is_relative: bool = True

    @property
    def ratio(self) -> float | None:
        return self.figure.median / self.against.median if self.against else None

    @property
    def verdict(self) -> str:
        value = self.ratio if self.is_relative else self.figure.median
        if value is None or (self.must is None and self.aim is None):
            return ""
        if self.aim is not None and value <= self.aim:
            return "yes, and the aim" if self.must is not None else "yes"
        if self.must is None:
            return "not the aim"
        return "yes" if value <= self.must else "**no**"

    def __str__(self) -> str:
        ratio = _ratio(self.ratio) if self.ratio is not None and self.is_relative else ""
        targets = map(self._target, (self.must, self.aim))
        cells = (self.work, self.figure, self.against or "", ratio, *targets, self.verdict)
        return f"| {' | '.join(map(str, cells))} |"

    def _target(self, ceiling: float | None) -> str:
        if ceiling is None:
            return ""
        return _ratio(ceiling) if self.is_relative else f"{ceiling:g} {self.figure.unit}"


def number(value: float) -> str:
    """Three significant digits, or all of the whole ones."""
    if value == int(value):
        return f"{value:,.0f}"
    return f"{value:,.{max(0, 2 - math.floor(math.log10(abs(value))))}f}"


def _ratio(value: float) -> str:
    return f"1/{round(1 / value, 1):g}" if 0 < value <= 0.5 else f"{round(value, 2):g}{TIMES}"


def cheapest_framework(figures: Mapping[str, Figure]) -> Figure | None:
    names = [name for name, loop in installing.LOOPS.items() if loop.is_framework and name in figures]
    named = [Figure(figures[name].samples, figures[name].unit, name) for name in names]
    return min(named, key=lambda figure: figure.median, default=None)


def file_system(folder: Path) -> str:
    mounts = [line.split() for line in Path("/proc/self/mounts").read_text().splitlines()]
    kinds = {mount[1]: mount[2] for mount in mounts}
    return next(kinds[str(path)] for path in (folder, *folder.parents) if str(path) in kinds)


def conditions(folder: Path, *, with_peers: bool) -> Iterator[str]:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    yield (
        f"{processor[1] if processor else platform.machine()}, {os.cpu_count()} cores, {memory:.0f} GiB,"
        f" {file_system(folder)}, Linux {platform.release()}. Load at the start: {os.getloadavg()[0]:.1f}."
    )
    ours = ", ".join(f"{name} {version(name)}" for name in _OURS)
    yield f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}, {ours}."
    if with_peers:
        pins = dict.fromkeys(
            pin.replace("==", " ") for loop in installing.LOOPS.values() for pin in loop.pins
        )
        yield f"Peers: {', '.join(pins)}, Claude Code {installing.CLAUDE_CODE.rpartition('@')[2]}."
