"""Which past calls today's policy would decide differently. Nothing runs."""

import os
from collections.abc import Iterator, Sequence

from anyio import to_thread
from msgspec.structs import replace

from agentd.replay.findings import Change, Rechecked, Where
from agentd.replay.likeness import Likeness
from agentd.replay.recording import Decided, RecordedCall, RecordedTurn
from agentd.replay.terms import root_of, settings_for
from agentd.service.permissions import permitted_mode
from agentd.service.service import Service
from ports.errors import UsageError
from ports.policy import Verdict
from ports.tools import Action, Manifest
from states.gate import assess
from states.kit import Kit, gather_kit


async def recheck(
    service: Service, turns: Sequence[RecordedTurn], cwd: str | None, mode: str | None
) -> Rechecked:
    """By default each turn in its own directory if that is still there, and in its own mode."""
    if mode:
        permitted_mode(mode, service.settings)
    count, changes, notes = 0, list[Change](), dict[str, None]()
    cwds = {turn.settings.cwd for turn in turns}
    for turn in turns:
        kits: dict[str, Kit | Verdict] = {}
        root = root_of(turn, cwds) if cwd else turn.settings.cwd
        likeness = Likeness(root, cwd or await to_thread.run_sync(_itself_or_here, root))
        if cwd is None and likeness.now != root:
            notes[f"{root} is not here, so {likeness.now} stands for it"] = None
        for step, call, (seq, then, its_mode) in _decided_by_policy(turn):
            if (used := mode or its_mode) not in kits:
                kits[used] = await _kit(service, turn, likeness.moved(turn.settings.cwd), used)
            if isinstance(now := kits[used], Kit):
                notes.update(dict.fromkeys(now.settings.bounds.notices))
                now = await _verdict(service, now, call, likeness)
            count += 1
            if now.outcome != then.outcome:
                where = Where(turn.session_id, turn.id, step, seq, call.request.name, call.request.arguments)
                changes.append(Change(where, used, then, now))
    return Rechecked(count, changes, [*notes])


def _itself_or_here(directory: str) -> str:
    return directory if os.path.isdir(directory) else os.getcwd()


def _decided_by_policy(turn: RecordedTurn) -> Iterator[tuple[int, RecordedCall, Decided]]:
    """The policy never saw a call that was invalid, and a hook's veto took the place of its verdict."""
    for number, step in enumerate(turn.steps, 1):
        for call in step.calls:
            first = next(iter(call.verdicts), None)
            if first and first.verdict.outcome != "invalid" and not first.verdict.by.startswith("hook:"):
                yield number, call, first


async def _kit(service: Service, turn: RecordedTurn, cwd: str, mode: str) -> Kit | Verdict:
    try:
        return await gather_kit(service.ports, await settings_for(service, turn, cwd, mode, {}), {})
    except UsageError as error:
        return Verdict("denied", "config", f"the turn would be refused: {error}")


async def _verdict(service: Service, kit: Kit, call: RecordedCall, likeness: Likeness) -> Verdict:
    request, action = call.request, call.action
    moved = replace(request, arguments=likeness.arguments(request))
    verdict, _ = await assess(kit, service.ports.sandbox, moved)
    # A tool may be missing, as all of MCP's are, or balk at today's files. Neither is the policy's doing.
    return await _on_record(kit, action, likeness) if verdict.outcome == "invalid" and action else verdict


async def _on_record(kit: Kit, action: Action, likeness: Likeness) -> Verdict:
    moved = replace(
        action,
        reads=tuple(map(likeness.moved, action.reads)),
        writes=tuple(map(likeness.moved, action.writes)),
        command=action.command and likeness.moved(action.command),
    )
    return await kit.rules.decide(moved, Manifest(read_only=action.read_only))
