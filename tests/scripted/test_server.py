import asyncio
import json
import signal
import subprocess
import sys
import threading
from types import SimpleNamespace

import aiohttp
import pytest

from agentd.testing import ScriptedServer
from ports.errors import UsageError
from tests.scripted.wire import OPENINGS, PNG, WORKING, edited, opened, post, second_step

CHAT = "openai-chat"


def say(server, content="Hi"):
    status, body = post(server, CHAT, {"model": "m", "messages": [{"role": "user", "content": content}]})
    return body["choices"][0]["message"]["content"] if status == 200 else (status, body["error"]["message"])


def test_replies_repeat_run_out_and_can_be_added(serve):
    server = serve([{"text": "a", "repeat": 2, "delay": 0.01}, "b"])
    assert [say(server) for _ in range(3)] == ["a", "a", "b"]
    status, message = say(server)
    assert (status, [message]) == (400, server.script_errors)
    assert "spent" in message
    server.add("c", {"text": "d"})
    assert [say(server), say(server)] == ["c", "d"]


def test_an_unmet_expectation_says_what_was_seen_and_keeps_the_reply(serve):
    server = serve([{"expect": ["milk", "eggs"], "text": "ok"}])
    assert say(server, "milk") == (
        400,
        "the script's replies[0] expects 'eggs' in the newest input, which was 'milk'",
    )
    assert say(server, "eggs and milk") == "ok"


@pytest.mark.parametrize("api", OPENINGS)
def test_expect_ignores_input_from_before_the_last_reply(api, serve):
    server = serve([WORKING, {"expect": "Hi"}])
    assert post(server, api, second_step(server, api))[0] == 400
    assert server.script_errors[0].endswith("which was 'ok\\nok'")


def test_a_function_answers_and_its_errors_are_reported(serve):
    server = serve(lambda request: {"a": "A", "b": {"txet": "B"}}[request.user_texts[-1]])
    assert say(server, "a") == "A"
    assert "did you mean 'text'" in say(server, "b")[1]
    assert "KeyError" in say(server, "c")[1]


def test_default_usage_follows_sizes_and_an_image_counts_little(serve):
    server = serve([{"text": "x" * 40, "reasoning": "y" * 8}, "Seen"], context_window=1000)
    usage = post(server, CHAT)[1]["usage"]
    assert usage["prompt_tokens"] == -(-len(server.requests[0].raw) // 4)
    assert (usage["completion_tokens"], usage["completion_tokens_details"]) == (12, {"reasoning_tokens": 2})
    url = f"data:image/png;base64,{PNG[:12]}{'A' * 2_000_000}"
    assert say(server, [{"type": "image_url", "image_url": {"url": url}}]) == "Seen"


def test_a_lone_surrogate_can_be_scripted(serve):
    assert say(serve(["a\ud83d"])) == "a\ud83d"


@pytest.mark.parametrize("api", OPENINGS)
@pytest.mark.parametrize("raw", [b"{", b"[]", b'{"model": "\\ud83d"}', b'{"model": "\xff"}'])
def test_an_unreadable_body_is_refused(api, raw, serve):
    server = serve()
    assert post(server, api, raw)[0] == 400
    assert "not a valid JSON object" in server.violations[0]
    assert (server.requests[0].raw, server.requests[0].user_texts) == (raw, [])


def paths_in(value, prefix=""):
    members = (
        value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    )
    return [
        path for key, member in members for path in (f"{prefix}{key}", *paths_in(member, f"{prefix}{key}."))
    ]


OPTIONAL = {
    "openai-chat": {"stream_options": {"include_usage": True}, "tool_choice": "auto"},
    "openai-responses": {"reasoning": {"effort": "low"}, "instructions": "Be brief"},
    "anthropic": {"thinking": {"type": "enabled", "budget_tokens": 1024}, "tool_choice": {"type": "auto"}},
    "gemini": {"systemInstruction": {"parts": [{"text": "Hi"}]}, "generationConfig": {"thinkingConfig": {}}},
}


@pytest.mark.parametrize("api", OPENINGS)
def test_a_value_of_the_wrong_type_never_crashes_the_server(api, serve):
    server = serve(lambda request: WORKING if request.steps < 9 else "Enough")
    body = second_step(server, api) | OPTIONAL[api]
    for path in paths_in(body):
        for junk in (None, 7, "x", [7], {"x": []}):
            with opened(server, api, edited(body, {path: junk}), stream=True) as response:
                assert response.status in (200, 400, 404), (path, junk)
                response.read()
    assert server.script_errors == []


async def test_hundreds_of_streams_are_held_at_once_and_connections_are_reused():
    async def ask(session, number):
        body = {"model": "m", "stream": True, "messages": [{"role": "user", "content": f"#{number}#"[-4:]}]}
        async with session.post(f"{server.base_url(CHAT)}/chat/completions", json=body) as response:
            return await response.text()

    with ScriptedServer(lambda request: {"text": request.user_texts[0], "hold": True}) as server:
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
            for total in (300, 600):
                streams = asyncio.gather(*(ask(session, number) for number in range(300)))
                await asyncio.to_thread(server.wait_for_requests, total)
                server.release()
                for number, stream in enumerate(await streams):
                    assert f"{number}#" in stream
                    assert stream.endswith("[DONE]\n\n")
    assert len({request.client_port for request in server.requests}) == 300


async def test_a_wrong_base_url_is_named(serve):
    server = serve()
    async with aiohttp.ClientSession() as session, session.post(f"{server.url}/chat/completions") as response:
        assert response.status == 404
    assert "base_url" in server.violations[0]


def test_closing_leaves_no_thread():
    before = set(threading.enumerate())
    with ScriptedServer() as server, pytest.raises(TimeoutError, match="0 of 1"):
        server.wait_for_requests(1, timeout=0)
    assert set(threading.enumerate()) <= before


def test_misuse_is_explained(serve):
    with pytest.raises(UsageError, match="did you mean 'mistral'"):
        ScriptedServer(flavor="mistrall")
    with pytest.raises(UsageError, match="no port until it runs"):
        ScriptedServer().base_url(CHAT)
    server = serve()
    with pytest.raises(UsageError, match="did you mean 'openai-chat'"):
        server.base_url("openai")
    with pytest.raises(UsageError, match="cannot listen on port"):
        serve(port=int(server.url.rpartition(":")[2]))


def test_the_command_serves_a_file_until_it_is_stopped(tmp_path):
    script = tmp_path / "script.json"
    script.write_text(json.dumps({"replies": ["Hello"]}))
    command = [sys.executable, "-m", "agentd.testing", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert say(SimpleNamespace(url=process.stdout.readline().strip())) == "Hello"
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0

    script.write_text("[3]")
    refused = subprocess.run(command, capture_output=True, text=True)
    assert refused.returncode == 2
    assert "replies[0]" in refused.stderr
