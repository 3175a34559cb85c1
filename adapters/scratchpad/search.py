"""Searching an entry in a child process, so that no pattern can hang the daemon."""

import sys
from pathlib import Path

import msgspec
from anyio import to_thread

from adapters.common.process import Launch, run_process
from adapters.scratchpad.keeper import Keeper
from ports.errors import UsageError
from ports.scratchpad import Match, Matches, Query
from ports.values import Value

SEARCH_SECONDS = 30
MOST_RESULTS = 1000
_MOST_HEAP_BYTES = 1 << 30  # the child holds a whole line
_CHILD = (sys.executable, "-P", "-I", "-S", "-Xutf8", str(Path(__file__).with_name("search_child.py")))


class _Answer(Value, frozen=True):
    total: int = 0
    matches: tuple[Match, ...] = ()
    problem: str | None = None


async def search(keeper: Keeper, entry_id: str, query: Query) -> Matches:
    if not query.text or "\n" in query.text:
        raise UsageError("The query must not be empty, and cannot span lines")
    if query.max_results < 1:
        raise UsageError("The number of results must be at least 1")
    query = msgspec.structs.replace(query, max_results=min(query.max_results, MOST_RESULTS))
    entry, file = await to_thread.run_sync(keeper.open_file, entry_id)
    said = bytearray()
    with file:
        if entry.is_binary:
            raise UsageError(f"Entry {entry.id} is binary ({entry.mime_type}), and cannot be searched")
        launch = Launch(
            (*_CHILD, str(file.fileno())),
            env={},
            pass_fds=[file.fileno()],
            stdin=msgspec.json.encode(query),
            max_heap_bytes=_MOST_HEAP_BYTES,
        )
        ended = await run_process(launch, SEARCH_SECONDS, said.extend)
    if ended.timed_out:
        raise UsageError(f"The search was stopped after {SEARCH_SECONDS:g} seconds. Simplify the query")
    if ended.code:
        raise UsageError(f"The search crashed (exit code {ended.code}), perhaps on an enormous line")
    answer = msgspec.json.decode(said, type=_Answer)
    if answer.problem:
        raise UsageError(answer.problem)
    return Matches(entry.id, query.text, answer.total, query.max_results, answer.matches)
