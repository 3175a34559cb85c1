"""From a start to a turn's request. It gets only what is both granted and offered by the operator."""

from collections.abc import Mapping, Sequence
from typing import get_args

from anyio import to_thread

from agentd.http.turns.inputs import attached
from agentd.http.turns.records import Entry
from agentd.http.wire import Grants, Start
from agentd.service.requests import Attachment, TurnRequest
from agentd.settings import Settings
from agentd.systemd.credentials import environment
from ports.bundle import Ports
from ports.capabilities import Capabilities
from ports.errors import UsageError
from ports.messages import Message
from ports.model_choice import Effort

_BY_PATH = ("script/", "runtime/")


class NotOffered(UsageError):
    """Unlike other errors of the config, this is the caller's to read."""


async def turn_request(
    start: Start, entry: Entry, restored: Sequence[Message], settings: Settings, ports: Ports
) -> TurnRequest:
    cwd = settings.http.cwd or entry.own_directory or ""
    grants, agent = start.capabilities, await _agent(start.agent_version_ref, cwd, ports)
    models = _models(grants, settings)
    described = [await ports.model.describe(model, cwd) for model in models]
    if any(model.keeps_context for model in described):
        raise NotOffered("a vendor's CLI cannot run an execution; grant another model")
    listed = set(grants.secrets).intersection(settings.http.secrets) - {settings.http.token_env}
    variables = await to_thread.run_sync(environment) if listed else {}
    granted = Capabilities(
        tools=grants.tools,
        models=tuple(map(_without_effort, (*models, *_vision(grants, settings)))),
        memory=not {"*", agent or "default"}.isdisjoint(grants.memory),
        secrets=grants.secrets,
        child_agents=grants.child_agents if grants.spawn_tasks else (),
        peers=grants.peers,
    )
    return TurnRequest(
        prompt=start.goal,
        cwd=cwd,
        session_id=entry.name,
        turn_id=entry.name,
        agent=agent,
        model=models[0],
        env={secret: variables[secret] for secret in listed if secret in variables},
        attachments=await _input(start, described[0].context_window, entry, granted),
        capabilities=granted,
        history=tuple(restored),
        traceparent=start.traceparent,
        deadline=entry.deadline,
    )


async def _input(
    start: Start, window: int | None, entry: Entry, granted: Capabilities
) -> tuple[Attachment, ...]:
    if start.input is None:
        return ()
    if attachment := await to_thread.run_sync(attached, start.input, window, entry.own_directory, granted):
        return (attachment,)
    way_out = ", or grant bash to get it as a file" if entry.own_directory else ""
    raise NotOffered(
        f"the input is too large for the model's window of {window:,} tokens; send less{way_out}"
    )


def _vision(grants: Grants, settings: Settings) -> list[str]:
    name = settings.vision.model
    return [name] if name and {name, _without_effort(name)}.intersection(grants.models) else []


async def _agent(reference: str, cwd: str, ports: Ports) -> str | None:
    name = reference.partition("@")[0]
    place = await ports.agents.find(name, "/") if name in await ports.agents.names("/") else None
    if place is None or place.root is not None:
        return None
    if await ports.agents.find(name, cwd) != place:
        raise UsageError(f"an agent in the workspace around {cwd} has the name of the operator's {name!r}")
    return name


def _models(grants: Grants, settings: Settings) -> list[str]:
    """In the caller's order, and as the operator spells them."""
    if not grants.models:
        if settings.http.ungranted_model is None:
            raise NotOffered("no model was granted, and the operator has set no http.ungranted_model")
        return [settings.http.ungranted_model]
    offered = _offered(settings)
    if models := [offered[name] for name in grants.models if name in offered]:
        return models
    raise NotOffered(f"none of the granted models is offered here; these are: {', '.join(offered) or 'none'}")


def _offered(settings: Settings) -> Mapping[str, str]:
    named = (settings.model, settings.http.ungranted_model, *settings.fallback_models, *settings.models)
    names = [name for name in named if name and not name.startswith(_BY_PATH)]
    return {_without_effort(name): name for name in reversed(names)} | {name: name for name in names}


def _without_effort(name: str) -> str:
    model, _, last = name.rpartition("/")
    return model if "/" in model and last.lower() in get_args(Effort) else name
