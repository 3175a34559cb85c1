"""Measures agentd and its peers, and prints a Markdown table.

Exits 1 if a contender did not do the whole work. A missed target is only reported.
"""

import argparse
import json
import os
import resource
import socket
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

from agentd.client import RpcError

from . import installing, report
from .model import scripted_model
from .plans import MODELS, Incomplete
from .processes import ROOT, leave_the_measured_core
from .rows import cancel, cold_start, commands, crowd, deltas, long_turn, prefix, steps, stored
from .stage import Stage

ROWS: dict[str, Callable[[Stage], Iterator[report.Line]]] = {
    "steps": steps.measure,
    "long-turn": long_turn.measure,
    "deltas": deltas.measure,
    "commands": commands.measure,
    "cold-start": cold_start.measure,
    "crowd": crowd.measure,
    "cancel": cancel.measure,
    "stored": stored.measure,
    "prefix": prefix.measure,
    "crowd-5000": partial(crowd.measure, turns=5000, must=None, aim=500),
}
_ON_REQUEST = ("crowd-5000",)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m bench.compare",
        description=__doc__,
        epilog="example: python -m bench.compare steps --api anthropic --no-peers --rounds 3",
    )
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help=f"{', '.join(ROWS)}; default: all but the last")
    add("--rounds", type=int, metavar="N", help="samples of each figure; default: the row's own")
    add("--no-peers", action="store_true", help="install and run no framework, nor Claude Code")
    add("--api", action="append", choices=list(MODELS), help="default: each, or the first where one is used")
    add("--scale", type=float, default=1, help="multiplies the sizes, for a quick look")
    add("--json", type=Path, metavar="FILE", help="also write every sample there")
    add("--folder", type=Path, default=Path("/var/tmp"), help="on a real disk; default: %(default)s")
    add("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := [row for row in options.rows if row not in ROWS]:
        parser.error(f"there is no row {unknown[0]!r}; choose from {', '.join(ROWS)}")
    if (options.rounds is not None and options.rounds < 1) or not 0 < options.scale <= 10:
        parser.error("--rounds must be at least 1, and --scale above 0 and at most 10")
    options.folder = options.folder.resolve()
    if not options.folder.is_dir() or report.file_system(options.folder) in ("tmpfs", "ramfs"):
        parser.error(f"{options.folder} is not a directory on a disk, as syncs need; name one with --folder")
    if options.json and (options.json.is_dir() or not os.access(options.json.parent, os.W_OK)):
        parser.error(f"cannot write {options.json}")
    options.rows = options.rows or [row for row in ROWS if row not in _ON_REQUEST]
    return options


def install_and_isolate(options: argparse.Namespace) -> None:
    """Starts again with only loopback, and none of the caller's variables."""
    if not options.no_peers and {"steps", "deltas"} & set(options.rows):
        installing.install_loops()
    if not options.no_peers and "commands" in options.rows:
        installing.install_claude_code()
    command = installing.isolated([sys.executable, "-m", "bench.compare", *sys.argv[1:], "--inside"])
    os.execve(command[0], command, {"PATH": installing.clean_path(), "PYTHONPATH": str(ROOT)})


def measure(options: argparse.Namespace, stage: Stage) -> bool:
    conditions = list(report.conditions(options.folder, with_peers=stage.with_peers))
    lines, failures = [], {}
    print(report.HEADING, flush=True)
    for row in options.rows:
        began = time.monotonic()
        try:
            for line in ROWS[row](stage):
                print(line, flush=True)
                lines.append({"row": row, **asdict(line), "ratio": line.ratio, "verdict": line.verdict})
        except (Incomplete, TimeoutError, ConnectionError, RpcError) as error:
            failures[row] = str(error) or "it ran out of time"
            print(f"| `{row}` | not completed | | | | | **no** |", flush=True)
            print(f"{row}: {failures[row]}", file=sys.stderr)
        conditions.append(f"`{row}` took {time.monotonic() - began:.0f} s.")
    print("", " ".join(conditions), sep="\n")
    if options.json:
        everything = {"conditions": conditions, "lines": lines, "failures": failures}
        options.json.write_text(json.dumps(everything, indent=1))
    return not failures


def main() -> None:
    options = parse()
    if not options.inside:
        install_and_isolate(options)
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("the benchmark never runs with a network")
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    leave_the_measured_core()
    with tempfile.TemporaryDirectory(dir=options.folder) as folder, scripted_model() as model:
        apis = options.api or list(MODELS)
        stage = Stage(model, Path(folder), apis, not options.no_peers, options.rounds, options.scale)
        sys.exit(not measure(options, stage))


if __name__ == "__main__":
    main()
