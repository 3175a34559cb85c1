"""Wires a replay: the real service in a home of its own, cut off from all that outlives it."""

import dataclasses
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING

import msgspec
from anyio import to_thread
from msgspec import structs

from adapters.background.hooks import BeforeEnding, BeforeStep
from adapters.hooks.command import CommandHook
from adapters.journal.export_format import Reader
from adapters.journal.exports import exporter
from adapters.models.known_providers import BUILT_IN
from adapters.models.router import ModelRouter
from adapters.replay.sealed import NoMemory, SessionScratchpads
from adapters.sandbox.choose import choose_sandbox
from agentd.container import Extensions, open_service
from agentd.container.agents import folder_agents
from agentd.container.archive import reading
from agentd.container.gate import policy_and_layers
from agentd.container.plugins import load_plugins
from agentd.replay.cast import staged
from agentd.replay.director import DirectedStage
from agentd.replay.findings import Rechecked, Replayed
from agentd.replay.performance import Performance
from agentd.replay.policy_only import recheck
from agentd.replay.recording import RecordedTurn, Recorder
from agentd.replay.terms import Terms
from agentd.service.service import Service
from agentd.settings import Settings
from agentd.systemd.credentials import environment
from ports.bundle import Ports
from ports.errors import AgentdError, NotFound, UsageError
from ports.events import ChildStarted
from ports.hooks import Hook, Hooks, Moment
from ports.model import ModelInfo
from ports.model_choice import ModelChoice
from ports.records import decode_event

if TYPE_CHECKING:
    from adapters.journal.postgres.address import Address

# As with no config: each of them would reach beyond the replay.
_UNSET = ("schedules", "heartbeat", "notifications", "vision", "journal", "cluster")
_LINKED = ("trusted", "plugins")  # the operator's word on repositories, agents and bundles


def with_subagents(home: Path, session_ids: Sequence[str], postgres: "Address | None" = None) -> list[str]:
    """Each session before those that it started, less any that was deleted. Blocks."""
    found = list(session_ids)

    def note(line: bytes) -> None:
        if ChildStarted.type.encode() in line:
            stored = msgspec.json.decode(line)
            if stored.get("type") == ChildStarted.type and stored["data"]["agent"] is None:
                found.append(stored["data"]["child_session"])

    gone = set()
    with reading(home, postgres) as db:
        for place, session_id in enumerate(found):  # which grows meanwhile
            if session_id not in found[:place]:
                try:
                    exporter(db, [session_id])(note)
                except NotFound:
                    db.rollback()
                    gone.add(session_id)
    return [one for one in dict.fromkeys(found) if one in session_ids or one not in gone]


def read_turns(source: IO[bytes], name: str) -> dict[str, list[RecordedTurn]]:
    """By session. Blocks. Raises UsageError, with the file's name and line."""
    reader, sessions = Reader(source), dict[str, list[RecordedTurn]]()
    try:
        for start in reader.sessions():
            recorder = Recorder(start.session_id)
            for line in reader.events():
                recorder.add(decode_event(line.type, line.version, bytes(line.data)), line.at)
            sessions[start.session_id] = recorder.turns
    except (AgentdError, ValueError, RecursionError) as error:
        raise UsageError(f"{name}, line {max(reader.line, 1)}: {error}") from None
    return sessions


async def replay(
    settings: Settings,
    home: Path,
    turns: Sequence[RecordedTurn],
    terms: Terms,
    progress: Callable[[str], None] = lambda line: None,
) -> Replayed:
    """`home` is the real one, which is only read. Raises UsageError."""
    stage, describe = DirectedStage(terms), _Catalogue(settings).describe
    async with _sealed_service(settings, home, _LINKED, partial(staged, stage, describe)) as service:
        return await Performance(stage, service, turns, progress).run()


async def replay_policy(
    settings: Settings, home: Path, turns: Sequence[RecordedTurn], cwd: str | None, mode: str | None = None
) -> Rechecked:
    # With no servers, no bundles and no trusted .mcp.json, listing a turn's tools starts nothing.
    serverless = settings.model_copy(update={"mcp": settings.mcp.model_copy(update={"servers": {}})})
    async with _sealed_service(serverless, home, (), lambda ports: ports) as service:
        return await recheck(service, turns, cwd, mode)


@asynccontextmanager
async def _sealed_service(
    settings: Settings, home: Path, linked: Sequence[str], rewire: Callable[[Ports], Ports]
) -> AsyncIterator[Service]:
    settings = _quiet(settings)
    with tempfile.TemporaryDirectory(prefix="agentd-replay-", ignore_cleanup_errors=True) as folder:
        seal = await to_thread.run_sync(_prepare, settings, home, Path(folder), linked)
        extensions = Extensions(rewire=lambda ports: rewire(seal(ports)))
        async with open_service(settings, home=folder, extensions=extensions) as service:
            yield service


def _quiet(settings: Settings) -> Settings:
    limits = {"exclusive_workspaces": False, "max_concurrent_turns": settings.limits.max_open_turns}
    return settings.model_copy(
        update={
            **{name: Settings.model_fields[name].get_default() for name in _UNSET},
            "limits": settings.limits.model_copy(update=limits),  # a parent keeps its slot for its child
            "agent_git": settings.agent_git.model_copy(update={"commit": False}),
            "memory": settings.memory.model_copy(update={"remote": None}),
            "snapshots": settings.snapshots.model_copy(update={"enabled": False}),
            "telemetry": settings.telemetry.model_copy(update={"endpoint": ""}),
        }
    )


def _prepare(settings: Settings, home: Path, own: Path, linked: Sequence[str]) -> Callable[[Ports], Ports]:
    """The gate is the real home's, which must stay as hidden from commands as the replay's own."""
    for name in linked:
        if (home / name).is_dir():
            (own / name).symlink_to((home / name).resolve())
    sandbox, environ = choose_sandbox(settings.sandbox.kind), environment()
    plugins = load_plugins(settings, home, Extensions(), sandbox)
    plugins = structs.replace(plugins, private=[*plugins.private, own])
    policy, layers = policy_and_layers(plugins.settings, environ, home, plugins, sandbox)
    agents = folder_agents(settings, home, environ)
    return lambda ports: dataclasses.replace(
        ports,
        policy=policy,
        bounds=layers,
        agents=agents,
        memory=NoMemory(),
        scratchpads=SessionScratchpads(ports.scratchpads),
        hooks=_OperatorsHooks(ports.hooks, plugins.extensions.hooks),
    )


@dataclasses.dataclass(frozen=True, slots=True)
class _OperatorsHooks:
    """With those that wait for jobs. agentd's other own take snapshots, commit, or call remote agents."""

    inner: Hooks
    plugged_in: Sequence[Hook]

    def at(self, moment: Moment) -> Sequence[Hook]:
        hooks = self.inner.at(moment)
        return [
            *(h for h in hooks if isinstance(h, BeforeStep | BeforeEnding | CommandHook)),
            *self.plugged_in,
        ]


class _Catalogue:
    """What is known of a recorded model without its key. Its window decides where results are cut."""

    def __init__(self, settings: Settings) -> None:
        variables = [provider.get("api_key_env") for provider in BUILT_IN.values()]
        variables += [provider.api_key_env for provider in settings.providers.values()]
        keys: Mapping[str, str] = dict.fromkeys(filter(None, variables), "none")
        self._router, self._tables = ModelRouter(settings.providers, {}, keys, {}), settings.models

    async def describe(self, name: str, cwd: str) -> ModelInfo:
        window, table = None, self._tables.get(name)
        with suppress(UsageError):
            window = (await self._router.describe(name, cwd)).context_window
        window, side = (table.context_window or window, table.image_side) if table else (window, None)
        return ModelInfo(ModelChoice(name), priced=True, context_window=window, image_side=side)
