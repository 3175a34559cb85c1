"""What can write to a workspace."""

from collections.abc import Collection

from ports.bounds import HookSpec
from ports.events import Event, ModelReported, ToolDecided, ToolStarted, TurnEnded
from ports.hooks import Moment
from ports.journal import Journal, TurnInfo
from ports.mcp import names_tool
from ports.policy import Rules
from ports.tools import Action, ToolError

# A child's own calls count, and memory is not the workspace's.
_ELSEWHERE = ("agent", "call_agent", "memory")
_TELLING = (ToolDecided.type, ToolStarted.type, ModelReported.type, TurnEnded.type)


def is_unseen_writer_next(moment: Moment, unasking: Collection[str]) -> bool:
    """A hook's command, or one of the `unasking` CLIs. A hook at pre_tool is taken for a guard."""
    if moment.point == "pre_stream":
        return moment.model is not None and moment.model.choice.name.partition("/")[0] in unasking
    hooks = (hook for layer in moment.settings.bounds.layers for hook in layer.hooks)
    return any(_is_coming(hook, moment) for hook in hooks if moment.settings.mode in hook.modes)


def _is_coming(hook: HookSpec, moment: Moment) -> bool:
    if hook.point != "post_tool":
        return hook.point != "pre_tool" and moment.point == "pre_session"
    call = moment.call
    return call is not None and (not hook.tools or any(names_tool(name, call.name) for name in hook.tools))


def may_write(action: Action | None) -> bool:
    """Without a closer look."""
    return (
        action is not None
        and action.kind == "call"
        and not action.read_only
        and action.tool not in _ELSEWHERE
    )


async def can_write(action: Action | None, rules: Rules) -> bool:
    if action is None or not may_write(action):
        return False
    try:  # a command that is known only to read gets a read-only workspace
        return not action.starts_process or (await rules.confine(action)).writable
    except ToolError:
        return True


async def has_written(journal: Journal, turn_id: str, rules: Rules, unasking: Collection[str]) -> bool:
    for turn in (kin.turn for kin in await journal.family(turn_id)):
        if (await journal.settings_of(turn.turn_id)).cwd != rules.workspace.root:
            continue
        actions = dict[str, Action | None]()
        for event in await _telling_events(journal, turn):
            if isinstance(event, ToolDecided):
                actions[event.call_id] = event.action or actions.get(event.call_id)
            if isinstance(event, ToolStarted) and await can_write(actions.get(event.call_id), rules):
                return True
            if isinstance(event, ModelReported) and event.provider in unasking:
                return True
    return False


async def _telling_events(journal: Journal, turn: TurnInfo) -> list[Event]:
    after, events = turn.after, list[Event]()
    while not (events and isinstance(events[-1], TurnEnded)):
        if not (page := await journal.read(turn.session_id, after)):
            break
        after = page[-1].seq
        events += (one.event for one in page if one.type in _TELLING and one.event.turn_id == turn.turn_id)
    return events
