"""What an export may ask for. It gets today's bounds, and no more than a client could."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from re import Pattern

from msgspec.structs import replace

from agentd.replay.recording import RecordedTurn
from agentd.service.acceptance import gate_settings
from agentd.service.histories import agent_name
from agentd.service.requests import TurnRequest
from agentd.service.service import Service
from ports.approver import Question
from ports.mcp import is_mcp_name
from ports.policy import Verdict
from ports.turns import TurnSettings

# Their actions and the sandbox bound all that they do, which cannot be said of a plug-in's tool.
_CONFINED = ("bash", "run_command", "write_file", "edit_file")


@dataclass(frozen=True, slots=True)
class Terms:
    """What the user has said of a replay."""

    cwd: str
    may_change: bool = True  # the files there
    trusted: bool = False  # its approvals hold beyond the workspace
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    ignored: Sequence[Pattern[str]] = ()


async def settings_for(
    service: Service, turn: RecordedTurn, cwd: str, mode: str, env: Mapping[str, str]
) -> TurnSettings:
    """Of the recorded settings, only those that narrow are kept. Raises UsageError."""
    then = turn.settings
    request = TurnRequest(
        "",
        cwd,
        agent=agent_name(then),
        mode=mode,
        approver=None if mode == "auto-with-judge" else then.approver,
        env=dict(env),
        schema=then.schema,
        tools=then.use_tools,
        capabilities=then.capabilities,
    )
    now = await gate_settings(request, service.settings, service.ports)
    limits = replace(now.limits, max_steps=min(now.limits.max_steps, then.limits.max_steps))
    return replace(
        now, models=then.models, roles=then.roles, limits=limits, approval_expiry=None, compact_at=None
    )


def root_of(turn: RecordedTurn, cwds: Iterable[str]) -> str:
    """The outermost recorded workspace around the turn's. The replay's directory stands for it."""
    cwd = os.path.normpath(turn.settings.cwd)
    return min((other for other in (cwd, *map(os.path.normpath, cwds)) if is_within(cwd, other)), key=len)


def moved_to(directory: str, turn: RecordedTurn, root: str) -> str:
    return os.path.normpath(f"{directory}/{os.path.normpath(turn.settings.cwd).removeprefix(root)}")


def is_within(path: str, top: str) -> bool:
    return path == top or path.startswith(top.rstrip("/") + "/")


def reaches_out(question: Question, asked: Verdict, root: str) -> bool:
    """Whether an approval would give the call more than the workspace, or get it past a deny rule."""
    action, layers = question.action, question.settings.bounds.layers
    denials = tuple(f"rule:{spec.rule.strip()}" for layer in layers for spec in layer.deny)
    return (
        not (action.tool in _CONFINED or action.read_only)
        or action.host is not None
        or is_mcp_name(action.tool)
        or any(opened.startswith(("extra:", *denials)) for opened in asked.opens)
        or not all(is_within(path, root) for path in (*action.reads, *action.writes))
    )
