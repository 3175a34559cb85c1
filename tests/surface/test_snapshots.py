"""The surface against its snapshots, and proof that a real change of each kind is noticed."""

import inspect
from typing import Literal

import msgspec
import pytest

import agentd.api
from adapters.folders import runtimes
from adapters.plugins import entry_points
from adapters.telemetry import metrics
from agentd.bridges.tool_server import server
from agentd.cli import exits, flags, parser, turns
from agentd.client import RuntimeClient
from agentd.client._methods import Methods
from agentd.gate_settings import RepositorySettings
from agentd.http import routes
from agentd.rpc import protocol
from agentd.settings import LimitSettings, PolicySettings
from ports import errors, events
from ports.records import EVENT_TYPES
from ports.turns import Result
from tests.surface import turns as of_turns
from tests.surface import wire
from tests.surface.facts import breaks
from tests.surface.record import SNAPSHOTS, SURFACES, complaint, record, recorded, today
from tests.surface.shapes import SHARED


@pytest.mark.parametrize("name", sorted({*SURFACES, *(path.stem for path in SNAPSHOTS.iterdir())}))
def test_the_surface_is_as_recorded(name):
    if problem := complaint(name, recorded(name), today(name)):
        pytest.fail(problem, pytrace=False)


def restruct(kind, without=None, extra=()):
    fields = [
        (one.name, one.type, msgspec.field(default=one.default, default_factory=one.default_factory))
        for one in msgspec.structs.fields(kind)
        if one.name != without
    ]
    return msgspec.defstruct("Changed", [*fields, *extra], kw_only=True)


def method(patch, name, **changes):
    signature = protocol.METHODS[name]
    changed = {part: restruct(getattr(signature, part), **how) for part, how in changes.items()}
    patch.setitem(protocol.METHODS, name, signature._replace(**changed))


def event(patch, kind, **how):
    patch.setitem(EVENT_TYPES, kind.type, changed := restruct(kind, **how))
    changed.version = kind.version


def result_without(patch, field):
    patch.setattr(wire, "Result", changed := restruct(Result, field))
    patch.setitem(SHARED, changed, SHARED[Result])


def source_without(patch, module, text):
    source, original = inspect.getsource(module).replace(text, "None"), inspect.getsource
    patch.setattr(inspect, "getsource", lambda one: source if one is module else original(one))


def without(items, item):
    return [one for one in items if one != item]


def unregistered_gauge(*arguments, registry, gauge=metrics.Gauge):
    return gauge(*arguments, registry=None)


BREAKS = {
    "cli removed: agentd doctor:": lambda p: p.setattr(
        parser, "_FAMILIES", without(parser._FAMILIES, "doctor")
    ),
    "cli removed: agentd run --env:": lambda p: p.setattr(flags, "env", lambda sub: None),
    "cli changed: agentd run --output:": lambda p: p.setattr(turns, "TURN_OUTPUTS", ("text", "json")),
    "cli changed: exit parked": lambda p: p.setitem(exits.BY_STATUS, "parked", 6),
    "cli newly required: agentd run #2": lambda p: p.setattr(flags, "issues", lambda s: s.add_argument("x")),
    "config removed: operator.limits.max_cost:": lambda p: p.delitem(LimitSettings.model_fields, "max_cost"),
    "config changed: operator.limits.timeout:": lambda p: p.setattr(
        LimitSettings.model_fields["timeout"], "annotation", str
    ),
    "config changed: operator.limits.max_steps:": lambda p: p.setattr(
        LimitSettings.model_fields["max_steps"], "metadata", [msgspec.Meta(gt=0, le=1000)]
    ),
    "config changed: operator.policy.mode default": lambda p: p.setattr(
        PolicySettings.model_fields["mode"], "default", "auto"
    ),
    "config removed: repository.hooks:": lambda p: p.delitem(RepositorySettings.model_fields, "hooks"),
    "config removed: runtime.json contextWindow": lambda p: source_without(
        p, runtimes, 'file.get("contextWindow", int)'
    ),
    "errors changed: error.kind": lambda p: p.setattr(of_turns, "ModelErrorKind", Literal["auth"]),
    "tools removed: bash.timeout:": lambda p: p.delitem(
        of_turns.tool_schemas()["bash"]["properties"], "timeout"
    ),
    "socket removed: turn/cancel params:": lambda p: p.delitem(protocol.METHODS, "turn/cancel"),
    "socket removed: turn/start params.env:": lambda p: method(p, "turn/start", params={"without": "env"}),
    "socket removed: turn/start result.replayed": lambda p: method(
        p, "turn/start", result={"without": "replayed"}
    ),
    "socket newly required: turn/wait params.why": lambda p: method(
        p, "turn/wait", params={"extra": [("why", str)]}
    ),
    "socket removed: error conflict": lambda p: p.delitem(protocol.SERVICE_ERRORS, errors.Conflict),
    "events removed: turn.parked version": lambda p: p.delitem(EVENT_TYPES, "turn.parked"),
    "events removed: mode.changed data.by": lambda p: event(p, events.ModeChanged, without="by"),
    "events newly required: mode.changed data.why": lambda p: event(
        p, events.ModeChanged, extra=[("why", str)]
    ),
    "result removed: <result>.steps": lambda p: result_without(p, "steps"),
    "http removed: route /v1/executions/ID:stop": lambda p: p.delitem(routes._ACTIONS, ":stop"),
    "http removed: route /metrics": lambda p: source_without(p, routes, '("GET", "/metrics")'),
    "mcp removed: wait_turn arguments:": lambda p: p.delitem(server._OFFERS, "wait_turn"),
    "metrics removed: agentd_sessions": lambda p: p.setattr(metrics, "Gauge", unregistered_gauge),
    "plugins removed: agentd.hooks:": lambda p: p.delitem(entry_points._KINDS, "hook"),
    "python removed: agentd.api.Usage:": lambda p: p.setattr(
        agentd.api, "__all__", without(agentd.api.__all__, "Usage")
    ),
    "python removed: agentd.client.RuntimeClient.stop():": lambda p: p.delattr(RuntimeClient, "stop"),
    "python removed: agentd.client.Client.events() after": lambda p: p.setattr(
        Methods, "events", lambda self, session_id: None
    ),
    "python changed: agentd.client.Client.events() after": lambda p: p.setattr(
        Methods, "events", lambda self, session_id, after: None
    ),
    "python changed: agentd.client.Client.sessions() cursor": lambda p: p.setattr(
        Methods, "sessions", lambda self, limit=None, cursor=None: None
    ),
    "python newly required: agentd.api.Tool.close()": lambda p: p.setattr(
        agentd.api.Tool, "close", lambda self: None, raising=False
    ),
}


@pytest.mark.parametrize("case", BREAKS)
def test_a_break_is_caught_and_cannot_be_recorded(case, monkeypatch, tmp_path):
    name, _, finding = case.partition(" ")
    record({name: (before := today(name))}, tmp_path)
    BREAKS[case](monkeypatch)
    problem = complaint(name, before, after := today(name))
    assert "must keep working" in problem
    assert f"\n{finding}" in problem
    assert record({"other": ["new: thing"], name: after}, tmp_path) == [problem]
    assert (recorded(name, tmp_path), recorded("other", tmp_path)) == (before, [])


def test_an_addition_only_asks_to_be_recorded(monkeypatch, tmp_path):
    record({"socket": (before := today("socket"))}, tmp_path)
    method(
        monkeypatch,
        "turn/get",
        params={"extra": [("more", Literal["a"], "a")]},
        result={"extra": [("age", int)]},
    )
    monkeypatch.setitem(protocol.METHODS, "turn/new", protocol.METHODS["turn/wait"])
    problem = complaint("socket", before, after := today("socket"))
    assert "python -m tests.surface.record" in problem
    assert "must keep working" not in problem
    assert record({"socket": after}, tmp_path) == []
    assert complaint("socket", recorded("socket", tmp_path), after) is None


@pytest.mark.parametrize(
    ("old", "new", "is_kept"),
    [
        ("m a: string", "m a: integer | string", True),
        ("m a: string (required)", "m a: string", True),
        ("m a: string", "m a: string (required)", False),
        ("m #1: value  # ID", "m #1: value  # TURN", True),
        ('m a -> "x"', 'm a -> "x" | "y"', True),
        ('m a -> "x" | "y"', 'm a -> "x"', False),
        ("m a -> string", "m a -> null | string", False),
        ("m a -> string", "m a -> absent | string", False),
        ("m a -> null | string", "m a -> string", True),
        ("m a: integer[1,9]", "m a: integer[0,10]", True),
        ("m a: integer[1,9]", "m a: integer", True),
        ("m a: integer[1,9]", "m a: integer[1,8]", False),
        ("m a: integer[1,9]", "m a: string[1,9]", False),
        ("m a: number(0,inf]", "m a: number[0,inf]", True),
        ("m a: number[0,inf]", "m a: number(0,inf]", False),
        ("m a: number[0,1]", "m a: number[0,1)", False),
        ("m a: string", "m a: string[-inf,200]", False),
        ("m a default -> true", "m a default -> false", False),
    ],
)
def test_inputs_may_widen_and_outputs_may_not(old, new, is_kept):
    assert (breaks([old], [new]) == []) == is_kept
