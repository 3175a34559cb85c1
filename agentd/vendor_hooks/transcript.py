"""The end of a conversation. Only as much of its transcript is read as that needs."""

import codecs
import os
from collections.abc import Callable, Iterable, Iterator
from typing import BinaryIO, NamedTuple

from agentd.vendor_hooks import Unusable
from agentd.vendor_hooks.entries import Entry, entries_of
from agentd.vendor_hooks.loose import load, table

_BLOCK_BYTES = 1 << 16
_LONGEST_LINE = 64 << 20
_LONGEST_RESULT = 2000
_MOST_ENTRIES = 10_000


class Turn(NamedTuple):
    prompt: str | None
    answer: str | None
    entries: list[Entry]  # what followed the prompt


class Transcript:
    def __init__(self, file: BinaryIO, warn: Callable[[str], None]) -> None:
        if file.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            raise Unusable("it is UTF-16, and a transcript is UTF-8")
        self._file = file
        self._warn = warn

    def last_answer(self) -> str | None:
        return _answer(self._entries())

    def last_turn(self) -> Turn | None:
        prompt, entries, left_out = None, list[Entry](), 0
        for entry in self._entries():
            if entry.kind == "prompt":
                prompt = entry.text
                break
            if entry.kind == "result" and len(entry.text) > _LONGEST_RESULT:
                entry = entry._replace(text=entry.text[:_LONGEST_RESULT] + "...")
            if len(entries) < _MOST_ENTRIES:
                entries.append(entry)
            else:
                left_out += 1
        if left_out:
            self._warn(f"left out the turn's first {left_out:,} entries")
        return Turn(prompt, _answer(entries), entries[::-1]) if entries or prompt is not None else None

    def _entries(self) -> Iterator[Entry]:
        """Newest first. A subagent's count only in a transcript that holds nothing else."""
        for of_subagents in (False, True):
            found = passed_over = False
            for start, line in self._lines():
                try:
                    record = table(load(line.decode("utf-8-sig", "replace")))
                except (ValueError, RecursionError):
                    if line.endswith(b"\n"):  # or it is still being written
                        self._warn(f"skipped the line at byte {start}, which is not JSON")
                    continue
                if record.get("isSidechain") and not of_subagents:
                    passed_over = True
                    continue
                for entry in reversed(entries_of(record)):
                    found = True
                    yield entry
            if found or not passed_over:
                return

    def _lines(self) -> Iterator[tuple[int, bytes]]:
        descriptor = self._file.fileno()
        end = os.fstat(descriptor).st_size
        for start in _line_starts(descriptor, end):
            if end - start > _LONGEST_LINE:
                self._warn(f"skipped the line at byte {start}, which is over {_LONGEST_LINE >> 20} MiB")
            elif (line := os.pread(descriptor, end - start, start)).strip():
                yield start, line
            end = start


def _line_starts(descriptor: int, end: int) -> Iterator[int]:
    while end:
        start = max(0, end - _BLOCK_BYTES)
        block = os.pread(descriptor, end - start, start)
        at = len(block)
        while (at := block.rfind(b"\n", 0, at)) >= 0:
            yield start + at + 1
        end = start
    yield 0


def _answer(newest_first: Iterable[Entry]) -> str | None:
    """All the text of the last message that has any."""
    parts: list[Entry] = []
    for entry in newest_first:
        if parts and (entry.kind in ("prompt", "text") and entry.message_id != parts[0].message_id):
            break
        if entry.kind == "text":
            parts.append(entry)
            if entry.message_id is None:
                break
    return "\n\n".join(entry.text for entry in reversed(parts)) or None
