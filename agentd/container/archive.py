"""Work on the journal from a process of its own, whether or not a daemon serves it. Everything blocks."""

from pathlib import Path

from ports.archive import JournalHealth


def inspect_journal(home: Path) -> JournalHealth:
    """Creates and migrates nothing. What cannot be read is reported, and not raised."""
    from adapters.journal import offline

    return offline.inspect(home)
