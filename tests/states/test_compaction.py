import anyio
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentd.api import UsageError
from agentd.testing import ScriptedServer
from ports.messages import AssistantMessage, Text, ToolCall, ToolResult, ToolResults, UserMessage
from states.compaction.clipping import clipped
from states.compaction.cuts import boundaries, choose_cut
from states.sizes import size_of
from tests.support.embedded import FunctionTool, Rig
from tests.support.scripts import APIS, KEY, MODELS, call, calls

WINDOW = 8000
ASKED = "about to leave your context"


def windowed(api="openai-chat", window=WINDOW, **more):
    return {"model": MODELS[api], "models": {MODELS[api]: {"context_window": window}}, **more}


def is_summary(request):
    return ASKED in request.user_texts[-1]


class Worker:
    """Makes `steps` calls that return 1,500 bytes each, and answers summaries from `summaries` first."""

    def __init__(self, steps, *summaries):
        self.steps, self.made, self.summaries, self.summarised = steps, 0, list(summaries), 0
        self.tools = [FunctionTool("work", self.work, read_only=True)]

    async def work(self, id):
        return f"result {id} " + "r" * 1500

    def __call__(self, request):
        if is_summary(request):
            self.summarised += 1
            return self.summaries.pop(0) if self.summaries else f"- summary {self.summarised}"
        if self.made == self.steps:
            return "Done."
        self.made += 1
        return calls(call("work", id=f"{self.made}a"), call("work", id=f"{self.made}b"), reasoning="Hm.")


@pytest.fixture
def serve(tmp_path, monkeypatch):
    monkeypatch.setenv("TEST_KEY", KEY)
    servers = []

    def start(script, window=WINDOW):
        servers.append(ScriptedServer(script, context_window=window).__enter__())
        return Rig(servers[-1], tmp_path.resolve())

    yield start
    for server in servers:
        server.__exit__()
        assert server.violations + server.script_errors == []


@pytest.mark.parametrize("api", APIS)
async def test_a_turn_outlasts_its_window_and_never_overflows(serve, api):
    rig = serve(worker := Worker(20))
    result = await rig.run(config=windowed(api), tools=worker.tools, request={"prompt": "Count the pears."})

    assert (result.status, result.steps, rig.stored("model.failed")) == ("completed", 21, [])
    assert len(rig.stored("history.compacted")) == worker.summarised > 2
    assert len(rig.stored("tool.finished")) == 40
    steps = [request for request in rig.server.requests if not is_summary(request)]
    for number, request in enumerate(steps):
        text = "\n".join(request.user_texts)
        assert text.count("Count the pears.") == 1
        assert "Workspace: " in text
        assert number == 0 or request.tool_results[-1].startswith(f"result {number}b")
    assert f"- summary {worker.summarised}" in "".join(steps[-1].user_texts)


async def test_the_summary_request_is_a_prefix_of_the_last_one_and_is_paid_for(serve):
    rig = serve(worker := Worker(7))
    result = await rig.run(config=windowed(), tools=worker.tools)

    index = next(n for n, request in enumerate(rig.server.requests) if is_summary(request))
    last, summary = (rig.server.requests[n].body for n in (index - 1, index))
    *shared, _instruction = summary["messages"]
    assert summary["tools"] == last["tools"]
    assert shared in [request.body["messages"] for request in rig.server.requests[:index]]
    paid = rig.stored("model.replied") + rig.stored("history.compacted")
    assert result.usage.input_tokens == sum(event.usage.input_tokens for event in paid)


@pytest.mark.parametrize("api", APIS)
async def test_an_overflow_compacts_and_teaches_the_window(serve, api):
    rig = serve(worker := Worker(20))
    result = await rig.run(config={"model": MODELS[api]}, tools=worker.tools)

    assert (result.status, result.steps) == ("completed", 21)
    assert [(event.kind, event.next) for event in rig.stored("model.failed")] == [
        ("context_overflow", "compact")
    ]


async def test_with_automatic_compaction_off_only_an_overflow_compacts(serve):
    rig = serve(worker := Worker(14))
    result = await rig.run(config=windowed(compaction={"automatic": False}), tools=worker.tools)
    assert result.status == "completed"
    assert len(rig.stored("history.compacted")) == len(rig.stored("model.failed")) > 0


@pytest.mark.parametrize(
    "bad",
    [
        {"fault": "empty"},
        " \n",
        {"text": "- half a summ", "stop": "length"},
        calls(call("work", id="x"), text="Let me look."),
        {"error": {"status": 400}},
    ],
)
async def test_a_failed_summary_discards_nothing(serve, bad):
    rig = serve(worker := Worker(6, *[bad] * 9), window=None)
    result = await rig.run(config=windowed(), tools=worker.tools)

    assert (result.status, rig.stored("history.compacted")) == ("completed", [])
    assert [event.final for event in rig.stored("compaction.failed")][:2] == [False, True]
    assert len(rig.server.requests[-1].tool_results) == len(rig.stored("tool.finished")) == 12


async def test_a_model_that_only_calls_tools_is_asked_again_without_them(serve):
    rig = serve(worker := Worker(7, calls(call("work", id="x"))))
    await rig.run(config=windowed("anthropic"), tools=worker.tools)
    assert [bool(request.tools) for request in rig.server.requests if is_summary(request)][:2] == [
        True,
        False,
    ]
    assert rig.stored("history.compacted")[0].summary == "- summary 2"


async def test_a_rate_limited_summary_is_retried(serve):
    rig = serve(worker := Worker(7, {"error": {"status": 429}}))
    assert (await rig.run(config=windowed(), tools=worker.tools)).status == "completed"
    assert [event.next for event in rig.stored("model.failed")] == ["retry"]
    assert rig.stored("history.compacted")


async def test_an_overflow_that_cannot_be_compacted_fails_and_keeps_the_history(serve):
    rig = serve(worker := Worker(20, {"fault": "empty"}, {"fault": "empty"}))
    async with rig.open(tools=worker.tools) as agent:
        result = await agent.run()
        assert (result.status, result.error.kind) == ("failed", "context_overflow")
        assert "could not be compacted" in result.error.message
        assert (await agent.run("Go on.")).status == "completed"
    assert "result 1a" in next(r for r in reversed(rig.server.requests[:14]) if is_summary(r)).tool_results[0]


async def test_a_prompt_that_is_larger_than_the_window_fails_once_and_spoils_nothing(serve):
    rig = serve(Worker(0))
    async with rig.open(config=windowed()) as agent:
        result = await agent.run("start " + "p" * 80_000 + " end")
        assert (result.error.kind, len(rig.server.requests)) == ("context_overflow", 1)
        assert (await agent.run("Never mind.")).status == "completed"
    summary = "".join(rig.server.requests[1].user_texts)
    assert all(part in summary for part in ("start ppp", "characters left out", "ppp end"))


async def test_a_summariser_that_overflows_reads_less(serve):
    rig = serve(worker := Worker(7, {"fault": "overflow"}))
    assert (await rig.run(config=windowed(), tools=worker.tools)).status == "completed"
    first, second, *_ = (request.size for request in rig.server.requests if is_summary(request))
    assert second < first


async def test_summaries_do_not_pile_up(serve):
    rig = serve(worker := Worker(40, *[f"- fact {n} " + "f" * 500 for n in range(99)]))
    assert (await rig.run(config=windowed(), tools=worker.tools)).status == "completed"
    carried = [event.carried.count("- fact") for event in rig.stored("history.compacted")]
    assert 1 < max(carried) < len(carried)
    assert any("replace the earlier" in request.user_texts[-1] for request in rig.server.requests)


async def test_the_token_limit_is_checked_before_a_summary(serve):
    rig = serve(worker := Worker(20))
    async with rig.open(config=windowed(), tools=worker.tools) as agent:
        await agent.run()
        events = await agent.events()
        before = events[: [event.type for event in events].index("history.compacted")]
        spent = sum(e.usage.input_tokens for e in before if e.type == "model.replied")
        worker.made = worker.summarised = 0
        result = await agent.run(session_id="again", limits={"max_tokens": spent})
    assert (result.status, worker.summarised) == ("limit", 0)


async def test_the_schema_and_the_todos_are_said_again(serve):
    todo = calls(call("todo", todos=[{"content": "Weigh the pears", "status": "pending"}]))
    rig = serve(worker := Worker(12))
    async with rig.open(todo, config=windowed(), tools=worker.tools) as agent:
        await agent.run(schema={"type": "object", "required": ["pears"]}, limits={"max_steps": 12})
    last = "".join(rig.server.requests[-1].user_texts)
    assert all(part in last for part in ("<SUMMARY>", "Weigh the pears", '"required":["pears"]'))


async def test_a_cancel_during_a_summary_changes_nothing(serve):
    rig = serve(worker := Worker(20, {"text": "- never heard", "hold": True}))
    async with rig.open(config=windowed(), tools=worker.tools) as agent:
        turn = await agent.start()
        with anyio.fail_after(30):
            while not worker.summarised:
                await rig.requests(len(rig.server.requests) + 1)
        await agent.service.cancel(turn)
        result = await agent.service.wait(turn)
        assert (result.status, result.text) == ("cancelled", "")
        assert not {"history.compacted", "model.interrupted"} & {event.type for event in await agent.events()}


async def test_any_session_can_be_compacted_on_request(rig):
    async with rig.open("One.", "Two.", "- the first", "Three.") as agent:
        await agent.run("First. " * 50)
        await agent.run("Second.")
        assert (await agent.run("", task="compact_if_due")).text == ""
        result = await agent.run("", task="compact")
        assert (result.status, result.text, result.steps) == ("completed", "- the first", 0)
        await agent.run("Third.")
        with pytest.raises(UsageError, match="takes no prompt"):
            await agent.start("Now.", task="compact")
    seen = "".join(rig.server.requests[-1].user_texts)
    assert [part in seen for part in ("First.", "- the first", "Second.")] == [False, True, True]


def exchange(kind, size):
    if kind in ("user", "note"):
        return [UserMessage((Text("u" * size),), hidden=kind == "note")]
    if kind == "answer":
        return [UserMessage((Text("q"),)), AssistantMessage((Text("a" * size),))]
    made = ToolCall("c", "work", {"text": "c" * size})
    return [AssistantMessage((made,)), ToolResults((ToolResult("c", "work", "r" * size),))]


histories = st.lists(
    st.tuples(st.sampled_from(["user", "note", "answer", "call"]), st.integers(1, 9000))
).map(lambda kinds: [UserMessage((Text("Go."),)), *(m for kind in kinds for m in exchange(*kind))])


@settings(derandomize=True, max_examples=200, deadline=None)
@given(histories, st.integers(1, 100), st.integers(0, 5000), st.integers(0, 20_000))
def test_a_cut_never_parts_a_call_from_its_results(history, percent, most_kept, most_read):
    cuts, sizes = list(boundaries(history, ())), [*map(size_of, history)]
    assert not any(isinstance(history[cut], ToolResults) for cut in cuts[:-1])
    cut = choose_cut(cuts, sizes, percent=percent, most_kept=most_kept, most_read=most_read)
    assert cut in cuts
    assert cut == cuts[0] or sum(sizes[:cut]) <= most_read
    unbounded = choose_cut(cuts, sizes, percent=percent, most_kept=most_kept, most_read=10**9)
    assert sum(sizes[unbounded:]) <= most_kept or unbounded in cuts[-2:]


@settings(derandomize=True, max_examples=50, deadline=None)
@given(histories)
def test_clipping_fits_and_keeps_every_call(history):
    room = 60 * len(history)
    shorter = clipped(history, room)
    assert sum(map(size_of, shorter)) <= room
    assert [*map(type, shorter)] == [*map(type, history)]


async def test_a_large_batch_is_seen_before_it_is_summarised(serve):
    def model(request):
        seen = sum("aaaa" in result for result in request.tool_results)
        return f"Saw {seen}." if seen else calls(*[call("read_file", path=f"{n}.txt") for n in range(6)])

    rig = serve(model, window=32768)
    for n in range(6):
        (rig.cwd / f"{n}.txt").write_text(("a" * 99 + "\n") * 160)
    result = await rig.run(config=windowed(window=32768))
    assert (result.text, result.steps, rig.stored("history.compacted")) == ("Saw 6.", 2, [])


async def test_a_large_request_does_not_make_every_step_compact(serve):
    rig = serve([{**calls(call("list_files")), "repeat": 4}, "Done."], window=None)
    result = await rig.run(config=windowed(), request={"prompt": "p" * 19_000})
    assert (result.status, rig.stored("history.compacted")) == ("completed", [])


async def test_a_prompt_that_can_never_fit_costs_no_history(serve):
    rig = serve(Worker(0))
    async with rig.open(config=windowed()) as agent:
        await agent.run("First.")
        result = await agent.run("p" * 100_000)
    assert "Shorten the request" in result.error.message
    assert not any(map(is_summary, rig.server.requests))


async def test_all_that_was_added_for_one_answer_stays(serve):
    rig = serve(worker := Worker(8))
    async with rig.open(config=windowed(), tools=worker.tools) as agent:
        await agent.run("The diff.", task="add")
        await agent.run("The log.", task="add")
        await agent.run("", task="generate")
    assert worker.summarised
    assert {"The diff.", "The log."} <= {*rig.server.requests[-1].user_texts}
