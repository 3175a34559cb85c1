"""Agents described for people. A broken one is described as far as it can be."""

import os
from collections.abc import Callable
from urllib.parse import urlsplit

from msgspec.structs import replace

from adapters.common.paths import display, shown
from adapters.folders.reader import FolderReader
from adapters.folders.runtime_file import RuntimeFile
from adapters.folders.runtimes import key_text, read_runtime
from adapters.folders.variables import names_in
from ports.agent_place import Place
from ports.agents import AgentReport, AgentSummary
from ports.errors import UsageError


def listing(reader: FolderReader, cwd: str) -> list[AgentSummary]:
    return [_summary(reader, entry) for entry in reader.places.entries(cwd)]


def _summary(reader: FolderReader, entry: str) -> AgentSummary:
    name = shown(os.path.basename(entry))
    try:
        place = reader.follow(entry)
    except UsageError as error:
        return AgentSummary(name, shown(entry), problem=str(error))
    found = report(reader, place, lambda _: True)  # none of the text that it reads is shown
    return AgentSummary(name, place.folder, found.trust, found.model, found.problem)


def report(reader: FolderReader, place: Place, may_read: Callable[[str], bool]) -> AgentReport:
    found = AgentReport(place, "untrusted" if place.root else "operator", place.standing_session)
    try:
        files = reader.key_files(place)
        found = replace(found, trust=files.trust)
        agent, instructions = reader.assemble(files, may_read)
        found = replace(
            found,
            instruction_files=tuple(display(path, place.folder) for path in instructions.files),
            instruction_bytes=len(agent.instructions.encode()),
            variables=tuple(sorted(agent.env)),
            commands=agent.commands,
            compaction=agent.compaction,
            warnings=agent.warnings,
        )
        file = reader.runtime_file(files)
        return _with_model(found, file) if file else found
    except UsageError as error:
        return replace(found, problem=str(error))


def _with_model(found: AgentReport, file: RuntimeFile) -> AgentReport:
    runtime = read_runtime(file)
    url = urlsplit(runtime.endpoint or "")
    names = names_in(key_text(file, runtime.provider, runtime.endpoint))
    origins = [
        f"{name}, from {'the daemon' if file.variables.is_borrowed(name) else '.env'}" for name in names
    ]
    return replace(
        found,
        model=shown(f"{runtime.provider}/{runtime.model}"),
        endpoint=runtime.endpoint and f"{url.scheme}://{url.netloc.rpartition('@')[2]}",
        key_source=("; ".join(origins) or "runtime.json") if runtime.key else None,
        context_window=runtime.context_window,
    )
