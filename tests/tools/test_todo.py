"""The `todo` tool, and the nested arguments that it needs."""

from typing import Annotated

import pytest
from msgspec import Meta

from adapters.common.arguments import Signature
from ports.modes import MODES
from ports.tools import ToolError
from ports.values import Value
from tests.support.embedded import FunctionHook
from tests.support.scripts import APIS, MODELS, call, calls


def item(content="Test", status="pending"):
    return {"content": content, "status": status}


async def test_a_call_keeps_the_whole_list(bench):
    todos = [item("Read", "completed"), item("Fix", "in_progress"), item(), item()]
    output = await bench.call("todo", todos=todos)
    assert output.keep == {"todos": todos}
    assert output.text == "Todo list: 2 pending, 1 in_progress, 1 completed."
    assert (await bench.call("todo", todos=[])).keep == {"todos": []}


@pytest.mark.parametrize(
    ("todos", "message"),
    [
        (None, "missing argument 'todos'"),
        ("Fix it", "'todos' must be a list of at most 50 items, not 'Fix it'"),
        (["Fix it"], "'todos[0]' must be an object with content, status"),
        ([item(), item(status="done")], "'todos[1].status' must be one of pending, in_progress, completed"),
        ([{"contents": "a", "status": "pending"}], "'todos[0].contents': did you mean 'content'?"),
        ([{"content": "a"}], "missing argument 'todos[0].status'"),
        ([item(" ")], "'todos[0].content' is empty"),
        ([item("a\0")], "'todos[0].content' must not contain a NUL"),
        ([item("a" * 301)], "at most 300 characters"),
        ([item()] * 51, "at most 50 items"),
        ([item(status="in_progress")] * 2, "2 items are in_progress"),
        ([{}] * 5000, "and 9990 more"),
        ("[" * 5000, "must be a list"),
    ],
    ids=lambda value: str(value)[:30],
)
async def test_a_bad_list_is_explained(bench, todos, message):
    error = await bench.error("todo", todos=todos)
    assert message in error
    assert len(error) < 600


async def test_harmless_slips_are_accepted(bench):
    twice_encoded = await bench.call("todo", todos='[{"content": 404, "status": "pending"}]')
    assert twice_encoded.keep == {"todos": [item("404")]}
    assert (await bench.call("todo", todos=[item("\ud800")])).keep == {"todos": [item("\ufffd")]}


def test_an_optional_list_of_strings():
    class Arguments(Value, frozen=True):
        options: Annotated[list[str], Meta(max_length=2, description="Choices")] = []

    signature = Signature(Arguments)
    assert signature.schema()["properties"] == {
        "options": {"type": "array", "items": {"type": "string"}, "maxItems": 2, "description": "Choices"}
    }
    assert signature.parse({"options": None}).options == []
    assert signature.parse({"options": ["a", 1]}).options == ["a", "1"]
    with pytest.raises(ToolError, match=r"'options\[1\]' must be a string, not None"):
        signature.parse({"options": ["a", None]})


@pytest.mark.parametrize(("api", "mode"), list(zip((*APIS, APIS[0]), MODES, strict=True)))
async def test_it_runs_unasked_in_every_mode_and_on_every_api(rig, api, mode):
    script = [calls(call("todo", todos=[item(status="completed")])), {"expect": "1 completed", "text": "OK."}]
    result = await rig.run(*script, request={"model": MODELS[api], "mode": mode})
    assert (result.text, rig.stored("tool.decided")[0].verdict.outcome) == ("OK.", "allowed")


async def test_the_latest_valid_list_outlives_a_restart(rig):
    seen = []

    async def look(moment):
        seen.append(dict(moment.kept))

    lists = [[item("Old")], [item("New", "completed")], [item(status="bad")]]
    await rig.run(*(calls(call("todo", todos=todos)) for todos in lists), "Done.")
    await rig.run("Hello.", hooks=[FunctionHook("pre_session", look)])
    assert seen == [{"todo": {"todos": lists[1]}}]
