"""A new session that goes on from another's conversation, as that was at one event."""

from contextlib import suppress
from pathlib import PurePath

from msgspec.structs import replace

from agentd.service.acceptance import gate_settings
from agentd.service.handles import with_own_entries
from agentd.service.histories import agent_name, fork_turn_id, history_in, model_name
from agentd.service.requests import TurnRequest
from agentd.service.service import Service
from ports.errors import Conflict, NotFound, UsageError
from ports.events import TurnAccepted
from ports.journal import Journal, Submission
from ports.messages import Text, UserMessage
from ports.model_choice import ModelChoice
from ports.turns import TurnSettings
from ports.values import Value, new_id
from states import fold
from states.projection import SessionState


class Forked(Value, frozen=True):
    session_id: str
    source: str
    at: int
    messages: int
    cwd: str
    agent: str | None  # this and the model are for its turns that name none
    model: str | None  # None: the agent's, or the config's


async def fork(
    service: Service,
    session_id: str,
    at: int | None = None,
    *,
    new_session: str | None = None,
    model: str | None = None,
    cwd: str | None = None,
) -> Forked:
    """Up to and including event `at`, by default the last. At 0 the conversation is empty."""
    ports, target = service.ports, new_session or new_id("session")
    source = await ports.journal.session(session_id)
    at = source.last_seq if at is None else at
    if not 0 <= at <= source.last_seq:
        raise UsageError(
            f"session {session_id!r} has no event {at}: its last is {source.last_seq}. "
            "`agentd show SESSION` lists them"
        )
    taken = Conflict(f"session {target!r} exists; a fork needs a new id")
    with suppress(NotFound):
        await ports.journal.session(target)
        raise taken
    state, then = await _as_of(ports.journal, session_id, at)
    settings = await _settings(service, then, model, cwd or then.cwd)
    if settings.bounds.agent and settings.bounds.agent.standing_session == target:
        raise Conflict(f"{target!r} is the id of an agent's standing session; a fork needs another")
    pads = ports.scratchpads
    history = await with_own_entries(history_in(state), pads.of(session_id, None), pads.of(target, None))
    # This chore never delivers its prompt, which is only the session's title.
    title = UserMessage((Text(f"Fork of {session_id} at {at}: {source.title}", quoted=True),))
    # They give a script its place, and another script starts from its top.
    is_same_model = model is None or await _is_model_of(service, model, settings.cwd, then)
    unseen = state.conversation.unseen_replies if is_same_model else 0
    accepted = TurnAccepted(
        fork_turn_id(target), title, settings, history=tuple(history), unseen_replies=unseen
    )
    if await ports.journal.submit(Submission(target, accepted, fingerprint="")):
        raise taken
    if error := (await service.wait(accepted.turn_id)).error:
        raise UsageError(f"the fork {target!r} was made, but cannot go on as it is: {error.message}")
    return Forked(
        target, session_id, at, len(history), settings.cwd, agent_name(settings), model_name(settings)
    )


async def _is_model_of(service: Service, model: str, cwd: str, then: TurnSettings) -> bool:
    named = (await service.ports.model.describe(model, cwd)).choice.name
    return any(choice.name == named for choice in then.models)


async def _as_of(journal: Journal, session_id: str, at: int) -> tuple[SessionState, TurnSettings]:
    """With the settings of the last turn that had begun to answer by then, or else of the first."""
    state = SessionState()
    first = await journal.read(session_id, 0, 1)
    settings = next((one.event.settings for one in first if isinstance(one.event, TurnAccepted)), None)
    while state.seq < at and (page := await journal.read(session_id, state.seq, min(1000, at - state.seq))):
        for record in page:
            fold.apply(state, record)
            if state.turn and not state.turn.settings.chore:
                settings = state.turn.settings
    if settings is None:
        raise Conflict(f"session {session_id!r} has not begun, so there is nothing to fork yet")
    return state, settings


async def _settings(service: Service, then: TurnSettings, model: str | None, cwd: str) -> TurnSettings:
    """Today's, so nothing that the original was granted comes along."""
    permitted = service.settings.clients.modes
    # A reader does not queue for the workspace, which the original may hold.
    mode = "readonly" if permitted is None or "readonly" in permitted else None
    request = TurnRequest("", cwd, agent=agent_name(then), mode=mode, task="strip_signatures")
    is_away = then.pinned_to not in (None, service.settings.cluster.host_name)
    stays = service.settings.cluster.temporal and is_away and PurePath(cwd) == PurePath(then.cwd)
    settings = await gate_settings(request, service.settings, service.ports, away=then if stays else None)
    return replace(settings, models=await _own_model(service, settings, model, model_name(then)))


async def _own_model(
    service: Service, settings: TurnSettings, asked: str | None, originals: str | None
) -> tuple[ModelChoice, ...]:
    """None if the original had the default, so that the fork too follows a change of that."""
    ports, place = service.ports, settings.bounds.agent
    if asked is not None:
        return ((await ports.model.describe(asked, settings.cwd)).choice,)
    usual = (await ports.agents.model_of(place) if place else None) or service.settings.model
    choices: dict[str | None, ModelChoice] = {}
    for name in filter(None, (originals, usual)):
        with suppress(UsageError):
            choices[name] = (await ports.model.describe(name, settings.cwd)).choice
    own = choices.get(originals)
    return (own,) if own and own != choices.get(usual) else ()
