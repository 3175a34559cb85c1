"""Kills a real daemon with SIGKILL at random moments under load, and counts what that cost.

Exits with 1 unless every fault's count is 0 and the load was real. The seed fixes the scripts and where
each kill is aimed, but not the scheduling, so two runs differ. A failed run's files are kept.
"""

import argparse
import json
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .daemon import Broken, Json
from .lane import Lane

KINDS = ("auto", "bubblewrap", "landlock", "off")
SECTIONS = {
    "kills": "kills kills_in_start_up kills_in_recovery kills_in_work "
    "kills_with_turns kills_with_commands kills_with_detached",
    "load": "turns steers cancels decisions replayed_starts effects resumptions calls_interrupted",
    "outcomes": "turns_completed turns_cancelled turns_stopped turns_crashed",
    "faults": "turns_lost effects_repeated effects_missing orphans "
    "effects_not_allowed decisions_lost turns_failed stalls errors_logged",
}
# The least that each kill must come with, on average, for a lack of faults to mean anything.
LEAST_LOAD = {
    "kills_with_turns": 0.5,
    "kills_with_commands": 0.2,
    "kills_with_detached": 0.2,
    "effects": 1,
    "resumptions": 0.5,
    "calls_interrupted": 0.25,
    "turns_completed": 0.1,
    "steers": 0.02,
    "cancels": 0.02,
    "decisions": 0.02,
}


def main() -> int:
    options = parse_options()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder, halt, began = Path(tempfile.mkdtemp(prefix="chaos-")), threading.Event(), time.monotonic()
    kinds = options.sandbox or ["auto"]
    lanes = [
        Lane(folder / str(number), kinds[number % len(kinds)], f"{options.seed}/{number}", halt)
        for number in range(max(options.lanes, len(kinds)))
    ]
    problems = run(lanes, options.kills, halt)
    report = report_on(lanes, problems, options.seed, time.monotonic() - began)
    print(json.dumps(report) if options.json else as_text(report))
    if not report["passed"]:
        print(f"The journals are in {folder}", file=sys.stderr)
        return 1
    shutil.rmtree(folder)
    return 0


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=25, help="in all lanes together")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--sandbox", choices=KINDS, action="append", help="repeat it for a lane of each")
    parser.add_argument("--lanes", type=int, default=1, help="independent daemons, side by side")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if min(options.kills, options.lanes) < 1:
        parser.error("--kills and --lanes must be at least 1")
    return options


def run(lanes: list[Lane], kills: int, halt: threading.Event) -> list[str]:
    """Returns why lanes could not finish."""
    shares = [len(range(number, kills, len(lanes))) for number in range(len(lanes))]
    with ThreadPoolExecutor(len(lanes)) as threads:
        try:
            running = [threads.submit(lane.run, share) for lane, share in zip(lanes, shares, strict=True)]
            errors = [each.exception() for each in running]
        finally:
            halt.set()
    return [str(error) if isinstance(error, Broken) else repr(error) for error in errors if error]


def report_on(lanes: list[Lane], problems: list[str], seed: int, seconds: float) -> Json:
    counts = sum((lane.tally.counts for lane in lanes), Counter[str]())
    findings = [f"{lane.sandbox}: {finding}" for lane in lanes for finding in lane.tally.findings]
    thin = [
        f"too little load: {name} is {counts[name]}, after {counts['kills']} kills"
        for name, share in LEAST_LOAD.items()
        if counts[name] < share * counts["kills"]
    ]
    return {
        "passed": not (problems or findings or thin),
        "seed": seed,
        "sandboxes": [lane.sandbox for lane in lanes],
        "seconds": round(seconds, 1),
        **{title: {name: counts[name] for name in names.split()} for title, names in SECTIONS.items()},
        "findings": [*(problems or thin), *findings[:20]],
    }


def as_text(report: Json) -> str:
    lines = [f"Seed {report['seed']}, {' and '.join(report['sandboxes'])}, {report['seconds']} s"]
    for title in SECTIONS:
        lines += ["", *(f"{name.replace('_', ' '):22}{count:>7}" for name, count in report[title].items())]
    return "\n".join([*lines, "", *report["findings"], "Passed" if report["passed"] else "FAILED"])


if __name__ == "__main__":
    sys.exit(main())
