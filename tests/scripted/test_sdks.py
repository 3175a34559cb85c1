"""The official SDKs accept what the server sends, and the server accepts what they send back."""

import pytest

from tests.scripted.clients import APIS, CLIENTS, SDK_ERRORS

pytestmark = pytest.mark.parametrize("api", APIS)
both_ways = pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])

CALLS = [{"name": "bash", "arguments": {"command": "ls -l é"}}, {"name": "bash", "arguments": {}}]
ANSWER = "There is one file:\u2028a.txt 🎉"


@pytest.fixture
def connect(api):
    clients = []

    def connect(server, **options):
        clients.append(CLIENTS[api](server, **options))
        return clients[-1]

    yield connect
    for client in clients:
        client.sdk.close()


@both_ways
def test_tool_conversation(api, stream, serve, connect):
    script = [
        {"reasoning": "A listing will do.", "text": "Let me look.", "calls": CALLS, "expect": "List the"},
        {"calls": CALLS[:1], "expect": "a.txt"},
        {"reasoning": "That is all.", "text": ANSWER},
        {"text": "Bye.", "expect": "Thanks"},
    ]
    server = serve(script, api_key="dummy", models=["m"])
    client = connect(server)

    first, second, third = (client.ask(stream) for _ in range(3))
    client.history.append(client.user("Thanks"))
    assert client.ask(stream).text == "Bye."

    assert (first.reasoning, first.text) == ("A listing will do.", "Let me look.")
    assert first.calls == [("bash", {"command": "ls -l é"}), ("bash", {})]
    assert second.calls == first.calls[:1]
    assert (third.text, third.calls) == (ANSWER, [])
    if stream:
        assert len(third.deltas) > 2
        assert "".join(third.deltas) == ANSWER
    assert server.violations == []
    assert [request.steps for request in server.requests] == [0, 1, 2, 3]
    last = server.requests[-1]
    assert (last.api, last.model, last.stream) == (api, "m", stream)
    assert (last.system, last.tools) == ("Be brief", ["bash"])
    assert (last.user_texts, last.newest_input) == (["List the files", "Thanks"], ["Thanks"])
    assert last.tool_results == ["a.txt"] * 3


@both_ways
def test_usage_and_stop_reasons_follow_the_dialect(api, stream, serve, connect):
    usage = {"input_tokens": 100, "cached_tokens": 60, "output_tokens": 30, "reasoning_tokens": 20}
    client = connect(serve([{"text": "Hi", "usage": usage, "stop": s} for s in ("end", "length", "refusal")]))
    seen = []
    for _ in range(3):
        seen.append(client.ask(stream))
        client.history.append(client.user("Again"))

    counts = {"anthropic": (40, 60, 30, 20), "gemini": (100, 60, 10, 20)}
    assert seen[0].usage == counts.get(api, (100, 60, 30, 20))
    assert [each.stop for each in seen] == {
        "openai-chat": ["stop", "length", "content_filter"],
        "openai-responses": ["completed", "max_output_tokens", "content_filter"],
        "anthropic": ["end_turn", "max_tokens", "refusal"],
        "gemini": ["STOP", "MAX_TOKENS", "SAFETY"],
    }[api]


def test_signatures_hold_across_servers(serve, connect):
    first = connect(serve([{"reasoning": "Hm.", "calls": CALLS}]))
    first.ask(True)
    second = connect(serve(["Done."]))
    second.history = first.history
    assert second.ask(True).text == "Done."


def test_signatures_do_not_hold_for_another_model(api, serve, connect):
    server = serve([{"reasoning": "Hm.", "calls": CALLS}, "Done."], flavor="gemini-compat")
    client = connect(server)
    client.ask(False)
    client.model = "other"
    with pytest.raises(SDK_ERRORS, match="400"):
        client.ask(False)
    [violation] = server.violations
    assert "signature" in violation or "encrypted" in violation


def test_key_model_and_window_are_checked_without_using_a_reply(api, serve, connect):
    server = serve(["Hi"], api_key="dummy", models=["m"], context_window=1000)
    with pytest.raises(SDK_ERRORS, match=r"401|API_KEY_INVALID"):
        connect(server, key="wrong").ask(True)
    client = connect(server, model="absent")
    with pytest.raises(SDK_ERRORS, match=r"404.*absent"):
        client.ask(True)
    client.model = "m"
    client.history = [client.user("word " * 1000)]
    with pytest.raises(SDK_ERRORS, match=r"maximum context length|prompt is too long|input token count"):
        client.ask(True)
    client.history = [client.user("Short")]
    assert client.ask(True).text == "Hi"
    assert server.violations == []


def test_an_error_inside_the_stream_reaches_the_sdk(api, serve, connect):
    client = connect(serve([{"text": "Hel", "fault": "overloaded"}]))
    if api == "openai-responses":  # its SDK hands over a failed response as an event
        last = list(client.sdk.responses.create(model="m", input="Hi", stream=True))[-1]
        assert (last.type, last.response.error.code) == ("response.failed", "server_error")
    else:
        with pytest.raises(SDK_ERRORS, match=r"(?i)overloaded"):
            client.ask(True)
