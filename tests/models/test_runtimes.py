"""The models that folders name, on the wire."""

import asyncio
from contextlib import aclosing
from types import SimpleNamespace

import pytest

from adapters.models.router import ModelRouter
from adapters.models.transports import pool
from agentd.testing import ScriptedServer
from ports.errors import UsageError
from ports.model import ModelError, ModelInfo
from ports.model_choice import ModelChoice
from ports.runtimes import Runtime
from tests.models.replay import Answer, error
from tests.models.streams import chat_delta, opening, stream
from tests.models.support import KEY, PIXEL, request_for, results, user

NAME = "runtime//agents/max"
APIS = {"openai": "openai-chat", "anthropic": "anthropic", "gemini": "gemini"}
ADAPTIVE = {"type": "adaptive", "display": "summarized"}
DETAIL = {"type": "reasoning.text", "text": "Hm.", "signature": "sig"}
LOOK = {"reasoning": "Hm.", "calls": [{"name": "ls", "arguments": {}}]}


class Folder:
    def __init__(self, url):
        self.url, self.reads = url, 0
        self.router = ModelRouter({}, {}, {"OPENAI_API_KEY": "the-operators-key"}, {}, self)

    def write(self, provider="openai", model="m", **fields):
        self.current = Runtime("/agents/max/runtime.json", provider, model, **{"endpoint": self.url} | fields)

    async def runtime(self, folder):
        assert folder == "/agents/max"
        self.reads += 1
        return self.current

    async def ask(self, messages=None, turn=None, **fields):
        scene = turn and SimpleNamespace(turn_id=turn, settings=SimpleNamespace(trace=None))
        reply = await self.router.reply(request_for(NAME, messages, scene=scene, **fields), lambda *_: None)
        return reply.message


@pytest.fixture
async def folder(server):
    made = Folder(server.url)
    async with aclosing(made.router):
        yield made


def enabled(budget):
    return {"thinking": {"type": "enabled", "budget_tokens": budget}}


def gemini(include, **config):
    return {"generationConfig": {"thinkingConfig": {"includeThoughts": include, **config}}}


@pytest.mark.parametrize(
    ("provider", "model", "fields", "sent"),
    [
        ("openai", "o4-mini", {}, {}),
        ("openai", "o4-mini", {"effort": "high"}, {"reasoning_effort": "high"}),
        (
            "openai",
            "m",
            {"effort": "high", "extra_body": {"reasoning_effort": "low"}},
            {"reasoning_effort": "low"},
        ),
        ("anthropic", "claude-haiku-4-5", {}, {}),
        ("anthropic", "claude-haiku-4-5", {"effort": "low"}, enabled(2048)),
        (
            "anthropic",
            "claude-haiku-4-5",
            {"thinking_budget": 30_000, "context_window": 900},
            enabled(30_000),
        ),
        ("anthropic", "claude-opus-4-6", {"thinking_budget": 3000}, enabled(3000)),
        ("anthropic", "claude-opus-4-6", {"thinking_mode": "enabled"}, enabled(8192)),
        ("anthropic", "claude-opus-4-7", {"thinking_budget": 3000}, {"thinking": ADAPTIVE}),
        (
            "anthropic",
            "m",
            {"thinking_mode": "disabled", "effort": "low"},
            {"thinking": {"type": "disabled"}},
        ),
        (
            "anthropic",
            "m",
            {"thinking_mode": "adaptive", "effort": "max"},
            {"thinking": ADAPTIVE, "output_config": {"effort": "max"}},
        ),
        ("gemini", "gemini-2.5-flash", {}, {}),
        ("gemini", "gemini-2.5-flash", {"thinking_budget": -1}, gemini(True, thinkingBudget=-1)),
        ("gemini", "m", {"thinking_budget": 0, "include_thoughts": False}, gemini(False, thinkingBudget=0)),
        ("gemini", "gemini-3-flash", {"effort": "low"}, gemini(True, thinkingLevel="LOW")),
        ("gemini", "m", {"effort": "low", "include_thoughts": False}, gemini(False, thinkingLevel="LOW")),
        ("gemini", "m", {"include_thoughts": True}, gemini(True)),
    ],
)
async def test_thinking_through_a_tool_turn_on_the_strict_server(folder, provider, model, fields, sent):
    with ScriptedServer([LOOK, "Done."], api_key=KEY) as strict:
        folder.write(provider, model, endpoint=strict.base_url(APIS[provider]), key=KEY, **fields)
        history = [user("A memory."), user("A summary."), user("Go.")]
        reply = await folder.ask(history)
        await folder.ask([*history, reply, results(reply)])
    for request in strict.requests:
        options = ("reasoning_effort", "reasoning", "thinking", "output_config", "generationConfig")
        assert {name: request.body[name] for name in options if name in request.body} == sent


@pytest.mark.parametrize(
    ("body", "sent"), [({}, {"effort": "high"}), ({"reasoning": {"max_tokens": 9}}, {"max_tokens": 9})]
)
async def test_openrouter_gets_its_own_form_of_effort(folder, server, monkeypatch, body, sent):
    monkeypatch.setattr("adapters.models.provider.Provider.address", server.url)
    folder.write(endpoint="http://openrouter.ai/api/v1", effort="high", extra_body=body)
    server.add(stream("openai-chat", "Hi."))
    await folder.ask()
    assert server.requests[0].body["reasoning"] == sent
    assert "reasoning_effort" not in server.requests[0].body


@pytest.mark.parametrize(
    ("fields", "delta", "replayed"),
    [
        ({}, {"reasoning_content": "Hm."}, {"reasoning_content": "Hm."}),
        ({"reasoning_field": "reasoning"}, {"reasoning_content": "Hm."}, {"reasoning": "Hm."}),
        ({"reasoning_field": "thoughts"}, {"thoughts": "Hm."}, {"thoughts": "Hm."}),
        ({"reasoning_egress": "omit"}, {"reasoning_content": "Hm."}, {}),
        (
            {"reasoning_egress": "think_tags"},
            {"reasoning": "Hm."},
            {"content": "<think>\nHm.\n</think>\nHi."},
        ),
        ({}, {"reasoning_details": [DETAIL]}, {"reasoning": "Hm."}),
        ({"reasoning_details": True}, {"reasoning_details": [DETAIL]}, {"reasoning_details": [DETAIL]}),
    ],
)
async def test_thoughts_go_back_as_the_runtime_says(folder, server, fields, delta, replayed):
    folder.write(**fields)
    server.add([chat_delta(**delta), *stream("openai-chat", "Hi.")], stream("openai-chat", "Bye."))
    await folder.ask([user("Go."), await folder.ask(), user("More.")])
    assert server.requests[1].body["messages"][2] == {"role": "assistant", "content": "Hi.", **replayed}


async def test_extras_images_and_adjacent_user_messages(folder, server):
    server.add(*[stream("openai-chat", "Hi.")] * 2)
    for side in (None, 800):
        folder.write(
            image_side=side, extra_body={"top_k": 3, "stream": False}, extra_headers={"X-Title": "t"}
        )
        await folder.ask([user("A memory."), user("Look.", PIXEL)])
    assert [PIXEL.data.encode() in request.raw for request in server.requests] == [False, True]
    body, headers = server.requests[0].body, server.requests[0].headers
    assert (body["top_k"], body["stream"], headers["x-title"]) == (3, True, "t")
    assert [message["role"] for message in body["messages"]] == ["system", "user"]


async def test_describe_reads_the_files_anew(folder):
    folder.write()
    plain = ModelInfo(ModelChoice(NAME), False, counts_reasoning=False, sees_images=False)
    assert await folder.router.describe(NAME, "/") == plain
    folder.write(context_window=8000, preserve_thinking=True, image_side=512, effort="low")
    full = ModelInfo(ModelChoice(NAME), False, context_window=8000, image_side=512)
    assert await folder.router.describe(NAME, "/") == full


async def test_an_edit_applies_from_the_next_turn_and_signatures_stay_with_their_endpoint(folder, server):
    server.add(*[stream("anthropic", "Hi.", thought="Hm.")] * 4)
    history, memo = [user("Go.")], {}
    for turn, path in (("one", "/a"), ("one", "/b"), ("two", "/a"), ("three", "/b")):
        folder.write("anthropic", endpoint=server.url + path, key=f"key-of-{turn}")
        history += [await folder.ask(history, turn, memo=memo), user("More.")]
    assert folder.reads == 3
    assert [
        (each.target[:2], each.headers["x-api-key"], each.raw.count(b"signature")) for each in server.requests
    ] == [
        *(("/a", "key-of-one", 0), ("/a", "key-of-one", 1), ("/a", "key-of-two", 2)),
        ("/b", "key-of-three", 0),
    ]


@pytest.mark.parametrize("provider", APIS)
async def test_nothing_ambient_goes_to_a_folders_endpoint(folder, server, monkeypatch, provider):
    for vendor in ("OPENAI", "ANTHROPIC", "GEMINI", "GOOGLE", "GOOGLE_GEMINI"):
        for name in ("API_KEY", "AUTH_TOKEN", "ORG_ID", "PROJECT_ID"):
            monkeypatch.setenv(f"{vendor}_{name}", "the-operators")
        monkeypatch.setenv(f"{vendor}_CUSTOM_HEADERS", "X-Team: the-operators")
        monkeypatch.setenv(f"{vendor}_BASE_URL", f"{server.url}/the-operators")
    folder.write(provider)
    server.add(stream(APIS[provider], "Hi."))
    await folder.ask()
    assert "operators" not in repr(server.requests)
    assert not {"authorization", "x-api-key", "x-goog-api-key"} & server.requests[0].headers.keys()


async def test_an_error_names_the_file_and_no_secret(folder, server):
    secrets = [f"{KEY}-{place}" for place in ("key", "path", "query", "header", "body")]
    key, path, query, header, body = secrets
    endpoint = f"{server.url}/{path}/v1?token={query}"
    folder.write(key=key, endpoint=endpoint, extra_headers={"x-a": header}, extra_body={"a": [body]})
    for status, fix in ((401, "Check apiKey"), (404, "right base URL")):
        server.add(error(status, {"error": {"message": " ".join(secrets)}}))
        with pytest.raises(ModelError, match=f"runtime.json.*{fix}") as caught:
            await folder.ask()
        assert KEY not in str(caught.value)


@pytest.mark.parametrize(
    ("fields", "clue"),
    [
        ({"endpoint": f"http://me:{KEY}@127.0.0.1:1"}, "endpoint must be"),
        ({"endpoint": None}, "apiKey is empty"),
        ({"key": f"{KEY}\nmore"}, "apiKey holds a line break"),
        ({"extra_headers": {"x": f"{KEY}\n"}}, "extraHeaders"),
        ({"extra_headers": {"Host": "other"}}, "extraHeaders sets 'host'"),
        ({"extra_body": {"messages": KEY}}, "extraBody sets 'messages'"),
        ({"reasoning_field": "content"}, "reasoningField"),
        ({"provider": "anthropic", "thinking_mode": "hard"}, "thinking mode"),
        ({"provider": "gemini", "thinking_budget": 1, "effort": "low"}, "budget or a level"),
    ],
)
async def test_an_unusable_runtime_is_explained(folder, fields, clue):
    folder.write(**fields)
    with pytest.raises(UsageError, match=f"^/agents/max/runtime.json: .*{clue}") as caught:
        await folder.router.describe(NAME, "/")
    assert KEY not in str(caught.value)


async def test_the_timeout_bounds_a_reply_that_never_goes_silent(folder, server):
    pace = asyncio.Semaphore(0)
    folder.write(timeout=0.2)
    server.add(Answer([*opening("openai-chat", "Hi"), *[chat_delta(content=".")] * 5000], pace=pace))
    asking = asyncio.ensure_future(folder.ask())
    while not (await asyncio.wait([asking], timeout=0.01))[0]:
        pace.release()
    with pytest.raises(ModelError, match=r"within 0\.2 s.*timeoutSeconds"):
        await asking


async def test_the_pool_closes_idle_clients_but_none_in_use(folder, server, monkeypatch):
    monkeypatch.setattr(pool, "MOST_CLIENTS", 2)
    pace = asyncio.Semaphore(0)
    chunks = stream("openai-chat", "Slow.")
    server.add(Answer(chunks, pace=pace), *[stream("openai-chat", "Hi.")] * 4)
    folder.write(key="slow")
    slow = asyncio.ensure_future(folder.ask())
    await server.received.wait()
    for key in "abca":
        folder.write(key=key)
        await folder.ask()
    await server.client_left.wait()
    assert len({request.connection for request in server.requests}) == 5
    for _ in chunks:
        pace.release()
    assert (await slow).text == "Slow."
