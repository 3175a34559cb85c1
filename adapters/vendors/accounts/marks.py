"""Which accounts runs found spent: a file for each mark, so processes share them with no lock. Blocks."""

import hashlib
import shutil
from contextlib import suppress
from pathlib import Path

import msgspec

from adapters.common.text_files import read_regular
from adapters.vendors.accounts.resets import LONGEST_WAIT
from ports.accounts import Spent
from ports.files import write_durably


class Marks:
    """A mark is for one model, since another may draw on another allowance."""

    def __init__(self, agentd_home: Path) -> None:
        self._top = agentd_home / "spent-accounts"

    def of(self, cli: str, alias: str, now: float) -> dict[str, int]:
        """Until when, by model."""
        marks: list[Spent] = []
        with suppress(OSError):
            for path in (self._top / cli).glob(f"{_digest(alias)}-*.json"):
                with suppress(ValueError):  # a damaged mark costs one run, which makes it again
                    marks.append(msgspec.json.decode(read_regular(path, 8192) or b"", type=Spent))
        return {mark.model: mark.until for mark in marks if now < mark.until <= now + LONGEST_WAIT}

    def put(self, cli: str, alias: str, mark: Spent, now: float) -> None:
        """Raises OSError."""
        folder = self._top / cli
        self._top.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(parents=True, exist_ok=True)
        for old in folder.iterdir():
            with suppress(OSError):
                if old.stat().st_mtime < now - LONGEST_WAIT:
                    old.unlink()
        write_durably(folder / f"{_digest(alias)}-{_digest(mark.model)}.json", msgspec.json.encode(mark))

    def clear(self, cli: str) -> None:
        """Raises OSError."""
        with suppress(FileNotFoundError):
            shutil.rmtree(self._top / cli)


def _digest(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:16]
