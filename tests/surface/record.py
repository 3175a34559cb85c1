"""`python -m tests.surface.record` adds what is new to the snapshots. It never takes a promise back."""

import sys
from pathlib import Path

from tests.surface import commands, config, handed, names, outputs, turns, wire
from tests.surface.facts import breaks, by_key

SNAPSHOTS = Path(__file__).parent / "snapshots"
SURFACES = {
    describe.__name__: describe
    for describe in (
        commands.cli,
        config.config,
        config.plugins,
        handed.handed,
        handed.mcp,
        names.python,
        outputs.outputs,
        turns.errors,
        turns.tools,
        wire.events,
        wire.http,
        wire.metrics,
        wire.result,
        wire.socket,
    )
}


def today(name):
    facts = by_key(set(SURFACES[name]()))
    return [facts[key].line for key in sorted(facts)]


def recorded(name, folder=SNAPSHOTS):
    path = folder / f"{name}.txt"
    return path.read_text().splitlines() if path.exists() else []


def broken_promise(name, old, new):
    if found := breaks(old, new):
        return "\n".join(
            [
                f"{name}.txt: what has been released must keep working (docs/architecture/compatibility.md).",
                "Keep the old beside the new, and give anything new a default.",
                *found,
            ]
        )
    return None


def complaint(name, old, new):
    """None if the snapshot is up to date."""
    if old == new:
        return None
    added = sorted(set(new) - set(old))
    advice = f"{name}.txt lacks these; run `python -m tests.surface.record` to record them, for good:"
    return broken_promise(name, old, new) or "\n".join([advice, *added])


def record(surfaces, folder=SNAPSHOTS):
    """Writes all of them or none. Returns the refusals."""
    refusals = [broken_promise(name, recorded(name, folder), lines) for name, lines in surfaces.items()]
    if not any(refusals):
        folder.mkdir(exist_ok=True)
        for name, lines in surfaces.items():
            (folder / f"{name}.txt").write_text("".join(f"{line}\n" for line in lines))
    return list(filter(None, refusals))


if __name__ == "__main__":
    if refusals := record({name: today(name) for name in SURFACES}):
        sys.exit("\n\n".join([*refusals, "Nothing was recorded."]))
