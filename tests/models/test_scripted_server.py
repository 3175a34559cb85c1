"""Whole conversations with the strict scripted server, which refuses what the real APIs refuse."""

import itertools

import pytest

from adapters.models.known_providers import host_defaults
from agentd.testing import ScriptedServer
from ports.model import ModelError
from ports.tools import ToolSpec
from tests.models.streams import APIS
from tests.models.support import KEY, LS, PIXEL, request_for, results, said, user

MODELS = dict(zip(APIS, ("o4-mini", "gpt-5.4", "claude-opus-4-7", "gemini-3-pro-preview"), strict=True))
OLDER_MODELS = MODELS | {"anthropic": "claude-haiku-4-5", "gemini": "gemini-2.5-pro"}
AWKWARD = ToolSpec(
    "docs.find",
    "Search.",
    {
        "$schema": "draft",
        "anyOf": [{"required": ["a"]}, {"required": ["b"]}],
        "properties": {"a": {"type": "array"}},
    },
)
TWO_CALLS = {
    "reasoning": "Look in both.",
    "text": "Looking.",
    "calls": [{"name": "ls", "arguments": {"path": path}} for path in "ab"],
}
ANSWER = {"reasoning": "That is all.", "text": "Done."}
SCRIPT = [TWO_CALLS, TWO_CALLS | {"text": "\n"}, TWO_CALLS, TWO_CALLS, ANSWER, TWO_CALLS, ANSWER]


def routes(make_router, server, **extra):
    tables = {
        f"to-{api}": {"api": api, "base_url": server.base_url(api), "api_key_env": "K", **extra}
        for api in APIS
    }
    return make_router(tables, environ={"K": KEY})


async def converse(router, server, names):
    """Play SCRIPT, taking one model for each step."""
    history, memos = [user("Context."), user("Go.", PIXEL)], {}
    for step, name in enumerate(names):
        request = request_for(
            name, history, effort="high", tools=[AWKWARD, LS], memo=memos.setdefault(name, {})
        )
        reply = (await router.reply(request, lambda *_: None)).message
        assert [call.arguments for call in reply.calls] == [
            c["arguments"] for c in SCRIPT[step].get("calls", ())
        ]
        history.append(reply)
        if reply.calls:
            history.append(results(reply, "" if step == 1 else "a.txt", images=(PIXEL,) * (step % 2)))
        else:
            history += [user("More."), said("Cut sh", origin=None), user("Go on.")]
        if step == 2:
            history.append(user("A reminder."))
    assert reply.text == "Done."
    assert server.violations == []


@pytest.mark.parametrize("models", [MODELS, OLDER_MODELS], ids=["recent", "older"])
@pytest.mark.parametrize(("first", "second"), list(itertools.product(APIS, APIS)))
async def test_a_session_changes_provider_in_the_middle_of_a_tool_turn(make_router, models, first, second):
    with ScriptedServer(SCRIPT, api_key=KEY) as server:
        order = [first, first, second, second, first, second, first]
        await converse(routes(make_router, server), server, [f"to-{api}/{models[api]}" for api in order])


@pytest.mark.parametrize(
    ("flavor", "api", "model", "settings"),
    [
        ("deepseek", "openai-chat", "deepseek-reasoner", {}),
        ("deepseek", "openai-responses", "deepseek-reasoner", {}),
        ("mistral", "openai-chat", "magistral", host_defaults("api.mistral.ai")),
        ("groq", "openai-chat", "qwen", host_defaults("api.groq.com")),
        ("cerebras", "openai-chat", "qwen", {}),
        ("gemini-compat", "openai-chat", "gemini-3-pro-preview", {}),
        ("openrouter", "openai-chat", "anthropic/claude-opus-4.7", host_defaults("openrouter.ai")),
        ("openrouter", "openai-responses", "openai/gpt-5", {}),
        ("llama.cpp", "openai-chat", "qwen", {}),
        ("snowflake", "openai-chat", "qwen", {}),
    ],
)
async def test_a_compatible_server_takes_over_a_foreign_tool_turn(make_router, flavor, api, model, settings):
    with ScriptedServer(SCRIPT, api_key=KEY, flavor=flavor) as server:
        names = ["to-anthropic/claude-opus-4-7", *[f"to-{api}/{model}"] * 6]
        await converse(routes(make_router, server, **settings), server, names)


async def test_a_changed_prefix_is_refused_until_old_signatures_are_dropped(make_router):
    with ScriptedServer([TWO_CALLS, ANSWER]) as server:
        router, name = routes(make_router, server), f"to-anthropic/{MODELS['anthropic']}"
        reply = (await router.reply(request_for(name, effort="high"), lambda *_: None)).message
        changed = {"messages": [user("Go."), reply, results(reply)], "effort": "high", "tools": [AWKWARD, LS]}
        with pytest.raises(ModelError) as caught:
            await router.reply(request_for(name, **changed), lambda *_: None)
        assert caught.value.kind == "stale_signature"
        assert (
            await router.reply(request_for(name, signed_from=3, **changed), lambda *_: None)
        ).stop == "end"


FAULTS = {
    "overloaded": "unavailable",
    "drop": "unavailable",
    "no_end": "unavailable",
    "overflow": "context_overflow",
    "quota": "quota",
    "stale_signature": "stale_signature",
}


@pytest.mark.parametrize("content", [{}, {"text": "Hel"}], ids=["at once", "after text"])
async def test_each_fault_is_classified(make_router, api, content):
    with ScriptedServer([{"fault": fault, **content} for fault in FAULTS]) as server:
        router, kinds = routes(make_router, server), {}
        for fault in FAULTS:
            with pytest.raises(ModelError) as caught:
                await router.reply(request_for(f"to-{api}/m"), lambda *_: None)
            kinds[fault] = caught.value.kind
    assert kinds == FAULTS
