import asyncio
import json

import pytest

from adapters.script import model as script_model
from adapters.script.model import ScriptModel
from ports.errors import UsageError
from ports.messages import AssistantMessage, Origin, Reasoning, Text, ToolResult, ToolResults, UserMessage
from ports.model import ModelError, ModelRequest
from ports.model_choice import ModelChoice
from ports.usage import Usage


class Conversation:
    """Keeps a history and a memo as the loop does."""

    def __init__(self, path, model=None):
        self.model = model or ScriptModel()
        self.choice = ModelChoice(f"script/{path}")
        self.messages = [UserMessage((Text("Hi"),))]
        self.memo = {}
        self.signed_from = 0
        self.deltas = []

    async def reply(self):
        request = ModelRequest(self.choice, "Be brief", (), self.messages, self.signed_from, memo=self.memo)
        reply = await self.model.reply(request, lambda *delta: self.deltas.append(delta))
        results = tuple(ToolResult(call.id, call.name, "a.txt") for call in reply.message.calls)
        self.messages += [reply.message, ToolResults(results) if results else UserMessage((Text("More"),))]
        return reply

    async def outcomes(self, count):
        outcomes = []
        for _ in range(count):
            try:
                outcomes.append((await self.reply()).message.text)
            except ModelError as error:
                outcomes.append(error.kind)
        return outcomes

    def restart(self):
        self.model, self.memo = ScriptModel(), {}


@pytest.fixture
def write(tmp_path):
    def write(*replies):
        (path := tmp_path / "s.json").write_text(json.dumps(replies))
        return path

    return write


async def test_describe_gives_a_canonical_name(write, tmp_path):
    name = f"script/{write('a')}"
    model = ScriptModel()
    info = await model.describe("script/./s.json", str(tmp_path))
    assert (info.choice, info.priced) == (ModelChoice(name), False)
    assert (await model.describe(f"{name}/high", "/elsewhere")).choice == ModelChoice(name, "high")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("script/", "script/PATH"),
        ("script", "script/PATH"),
        ("script/no", "No such"),
        ("script/s.json", "txet"),
        ("script/a\0", "null"),
    ],
)
async def test_describe_refuses_what_it_cannot_play(write, tmp_path, name, message):
    write({"txet": "a"})
    with pytest.raises(UsageError, match=message):
        await ScriptModel().describe(name, str(tmp_path))


async def test_a_reply_has_its_parts_deltas_and_usage(write):
    calls = [{"name": "bash", "arguments": {"a": "\ud83d"}, "id": "w"}, {"name": "bash", "arguments": '{"a'}]
    usage = {"input_tokens": 9, "cached_tokens": 3, "output_tokens": 4}
    path = write({"reasoning": "Hm.", "text": "Looking.", "calls": calls, "stop": "length", "usage": usage})
    conversation = Conversation(path)
    reply = await conversation.reply()

    assert conversation.deltas == [("reasoning", "Hm."), ("text", "Look"), ("text", "ing.")]
    assert reply.message.parts[:2] == (Reasoning("Hm."), Text("Looking."))
    assert (reply.stop, reply.usage) == ("length", Usage(9, 3, 4, 0, None))
    whole, cut = reply.message.calls
    assert (whole.arguments, whole.wire_id, whole.malformed) == ({"a": "\ufffd"}, "w", None)
    assert (cut.arguments, bool(cut.malformed)) == ({}, True)
    assert whole.id.startswith("call_")
    assert whole.id != cut.id


async def test_sessions_keep_their_own_positions(write):
    path, model = write({"text": "a", "repeat": 2, "delay": 0.001}, {"fault": "drop"}, "b"), ScriptModel()
    played = await asyncio.gather(*(Conversation(path, model).outcomes(4) for _ in range(5)))
    assert played == [["a", "a", "unavailable", "b"]] * 5


async def test_other_models_and_cancelled_replies_do_not_count(write):
    conversation = Conversation(write({"text": "a", "expect": "Again"}))
    for origin, said in ((Origin("gemini", "gemini", "m"), "Again"), (None, "Go on")):
        conversation.messages += [AssistantMessage((Text("x"),), origin), UserMessage((Text(said),))]
    assert await conversation.outcomes(1) == ["a"]


async def test_the_position_survives_faults_and_restarts(write):
    overload = {"fault": "overloaded", "repeat": 2}
    conversation = Conversation(write(overload, "a", {"fault": "stall"}, {"text": "b", "repeat": 2}, "c"))
    assert await conversation.outcomes(5) == ["unavailable", "unavailable", "a", "timeout", "b"]
    conversation.restart()
    assert await conversation.outcomes(3) == ["b", "c", "bad_request"]


async def test_dropping_signatures_gets_past_a_stale_signature(write):
    conversation = Conversation(
        write("a", {"fault": "drop"}, {"fault": "stale_signature"}, {"fault": "empty"}, "b")
    )
    assert await conversation.outcomes(3) == ["a", "unavailable", "stale_signature"]
    conversation.memo, conversation.signed_from = {}, len(conversation.messages)
    assert await conversation.outcomes(2) == ["empty_reply", "b"]


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        ({"fault": "no_end"}, "unavailable"),
        ({"fault": "overflow"}, "context_overflow"),
        ({"fault": "quota"}, "quota"),
        ({"fault": "malformed_call"}, "bad_generation"),
        ({"reasoning": "Hm."}, "empty_reply"),
        ({"stop": "refusal"}, "refusal"),
        ({"error": {"status": 400}}, "bad_request"),
        ({"error": {"status": 401}}, "auth"),
        ({"error": {"status": 404}}, "model_not_found"),
        ({"error": {"status": 429, "code": "insufficient_quota"}}, "quota"),
        ({"error": {"status": 529}}, "unavailable"),
    ],
)
async def test_a_fault_has_its_kind_and_is_followed_by_the_next_reply(write, reply, kind):
    assert await Conversation(write(reply, "a")).outcomes(2) == [kind, "a"]


async def test_an_error_keeps_its_message_and_delay(write):
    with pytest.raises(ModelError, match="Slow down") as error:
        await Conversation(
            write({"error": {"status": 429, "message": "Slow down", "retry_after": 1.5}})
        ).reply()
    assert (error.value.kind, error.value.retry_after) == ("rate_limit", 1.5)


async def test_an_unmet_expectation_and_a_spent_script_say_so(write):
    conversation = Conversation(write({"calls": [{"name": "ls"}]}, {"expect": "Hi", "text": "a"}))
    await conversation.reply()
    with pytest.raises(ModelError, match=r"replies\[1\] expects 'Hi' .* 'a.txt'") as unmet:
        await conversation.reply()
    with pytest.raises(ModelError, match="spent") as spent:
        await Conversation(write()).reply()
    assert unmet.value.kind == spent.value.kind == "bad_request"


async def test_an_edited_file_is_picked_up(write):
    conversation = Conversation(write("a", "b"))
    assert await conversation.outcomes(1) == ["a"]
    write("a", "c", {"fault": "quota"})
    assert await conversation.outcomes(2) == ["c", "quota"]
    path = write("a", "c", "d", "e")
    assert await conversation.outcomes(1) == ["d"]
    path.unlink()
    assert await conversation.outcomes(1) == ["bad_request"]


async def test_a_settled_file_is_parsed_once_and_old_messages_are_not_read_again(write, monkeypatch):
    loads, load = [], script_model.load_script
    monkeypatch.setattr(script_model, "_SETTLING_SECONDS", 0)
    monkeypatch.setattr(script_model, "load_script", lambda path: loads.append(path) or load(path))
    conversation = Conversation(write("a", "b", "c"))
    first, second = await conversation.reply(), await conversation.reply()
    conversation.messages[:3] = [None] * 3
    assert await conversation.outcomes(1) == ["c"]
    assert len(loads) == 1
    assert 0 < first.usage.input_tokens < second.usage.input_tokens


async def test_a_held_reply_waits_for_a_cancel_and_is_played_again(write):
    conversation = Conversation(write({"text": "Hello", "hold": True}))
    request = ModelRequest(conversation.choice, "", (), conversation.messages)
    for _ in range(2):
        deltas = asyncio.Queue()
        task = asyncio.create_task(
            conversation.model.reply(request, lambda *delta, to=deltas: to.put_nowait(delta))
        )
        assert await deltas.get() == ("text", "Hell")
        assert task.cancel()
        await asyncio.wait([task])
        assert deltas.empty()
