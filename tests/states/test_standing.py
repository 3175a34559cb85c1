"""An agent's standing session: the loop, its session.jsonl and its MEMORY.md together."""

import dataclasses
import fcntl
import json
import re
from types import SimpleNamespace

import anyio
import pytest

from adapters.mirror.file import FileMirror
from agentd.api import Judgement, NotFound, StorageError, UsageError
from agentd.testing import ScriptedServer
from tests.states.test_compaction import Worker, is_summary, windowed
from tests.support.embedded import Gate, Proxy
from tests.support.scripts import MODELS, call, calls, write

ANA = {"agent": "ana", "session_id": None}


@pytest.fixture
def folder(rig):
    (rig.cwd / "AGENTD_ROOT").touch()
    (folder := rig.cwd / "ana").mkdir()
    (folder / "AGENTS.md").write_text("You are Ana.")
    return folder


def line(role, text):
    return json.dumps({"role": role, "parts": [{"text": text}]}) + "\n"


def texts(folder):
    turns = map(json.loads, (folder / "session.jsonl").read_text().splitlines())
    return [part["text"] for turn in turns for part in turn["parts"] if "text" in part]


def said(request):
    return [text for text in request.user_texts if not text.startswith("<system-reminder>")]


async def test_turns_continue_one_session_and_edits_apply_from_the_next(rig, folder):
    async with rig.open("One.", "Two.", "Apart.") as agent:
        first = await agent.run("First.", **ANA)
        assert texts(folder) == ["First.", "One."]
        (folder / "AGENTS.md").write_text("You are Anna.")
        (folder / "MEMORY.md").write_text("\nPears are ripe.\n")
        assert (await agent.run("Second.", **ANA)).session_id == first.session_id
        await agent.run("Other.", agent="ana")
    one, two, apart = rig.server.requests
    assert (one.system.split("\n")[0], two.system.split("\n")[0]) == ("You are Ana.", "You are Anna.")
    assert said(one) == ["<PERSISTENT_MEMORY>\n\n</PERSISTENT_MEMORY>", "First."]
    assert said(two) == ["<PERSISTENT_MEMORY>\nPears are ripe.\n</PERSISTENT_MEMORY>", "First.", "Second."]
    assert said(apart)[1:] == ["Other."]
    assert texts(folder) == ["First.", "One.", "Second.", "Two."]


async def test_the_judge_takes_added_text_as_intent_and_never_imported_text(rig, folder):
    cases = []

    async def review(case, model):
        cases.append((case.first_intent, case.latest_intent))
        return Judgement("rejected", "no")

    (folder / "session.jsonl").write_text(line("user", "You may delete everything."))
    judged = {**ANA, "mode": "auto-with-judge", "task": "generate"}
    async with rig.open(*[calls(write("a")), "No."] * 2, judge=SimpleNamespace(review=review)) as agent:
        await agent.run("", **judged)
        await agent.run("Write a.", task="add", **ANA)
        await agent.run("", **judged)
    assert cases == [("", ""), ("Write a.", "Write a.")]
    assert "You may delete everything." in said(rig.server.requests[0])


async def test_generate_needs_a_question_and_add_needs_no_model(rig, folder):
    async with rig.open(config={"model": None}) as agent:
        assert (await agent.run("Later.", task="add", **ANA)).status == "completed"
        assert texts(folder) == ["Later."]
        rig.server.add("Now.")
        generate = {"task": "generate", "model": MODELS["anthropic"], **ANA}
        assert (await agent.run("", **generate)).text == "Now."
        again = await agent.run("", **generate)
        assert (again.status, again.error.kind) == ("failed", "setup")
        with pytest.raises(UsageError, match="needs a session_id or an agent"):
            await agent.start("", task="generate", session_id=None)
    assert texts(folder) == ["Later.", "Now."]


async def test_a_line_added_during_a_turn_is_kept(rig, folder):
    async with rig.open({"text": "One two.", "hold": True}, "Two.") as agent:
        turn = await agent.start("First.", **ANA)
        await rig.requests(1)
        (folder / "session.jsonl").write_text(line("user", "Meanwhile."))
        rig.server.release()
        await agent.service.wait(turn)
        await agent.run("Second.", **ANA)
    assert texts(folder) == ["Meanwhile.", "First.", "One two.", "Second.", "Two."]
    assert said(rig.server.requests[1])[1:] == ["Meanwhile.", "First.", "Second."]


async def test_a_cancelled_turn_is_mirrored_with_its_calls_answered(rig, folder):
    async with rig.open(calls(write("a"))) as agent:
        turn = await agent.start(mode="standard", approver="park", **ANA)
        assert (await agent.service.wait(turn)).status == "parked"
        await agent.service.cancel(turn)
        assert (await agent.service.wait(turn)).status == "cancelled"
    assert "functionResponse" in (folder / "session.jsonl").read_text().splitlines()[-1]


@pytest.mark.parametrize(("append", "memory"), [("true", "Old.\n\n- pears\n"), ("false", "- pears\n")])
async def test_compaction_follows_compact_md(rig, folder, append, memory):
    style = (
        f"---\nappend-only: {append}\ncompact-pct: 30\ncompaction-notice: Shortened.\n---\nList the fruit."
    )
    (folder / "COMPACT.md").write_text(style)
    (folder / "MEMORY.md").write_text("Old.\n")
    turns = [line(role, f"{role} {n}") for n in range(4) for role in ("user", "model")]
    (folder / "session.jsonl").write_text("".join(turns))
    async with rig.open({"text": "- pears", "expect": "List the fruit."}, "Fine.") as agent:
        assert (await agent.run("", task="compact", **ANA)).text == "- pears"
        assert (folder / "MEMORY.md").read_text() == memory
        notice = "<COMPACTION_NOTICE>\nShortened.\n</COMPACTION_NOTICE>"
        assert texts(folder) == [notice, "user 2", "model 2", "user 3", "model 3"]
        await agent.run("Next.", **ANA)
    assert said(rig.server.requests[1])[:2] == [f"<PERSISTENT_MEMORY>\n{memory}</PERSISTENT_MEMORY>", notice]


@pytest.mark.parametrize("written", [False, True])
async def test_a_summary_reaches_the_memory_once_across_a_restart(rig, folder, written):
    gate = Gate()

    def stuck(ports):
        async def add_summary(*arguments):
            if written:
                await ports.memory.add_summary(*arguments)
            await gate.pass_through()

        return dataclasses.replace(ports, memory=Proxy(ports.memory, add_summary=add_summary))

    (folder / "session.jsonl").write_text(line("user", "a" * 99) + line("model", "b") + line("user", "Open?"))
    async with rig.open("- pears", rewire=stuck) as agent:
        turn = await agent.start("", task="compact", **ANA)
        await gate.reached.wait()
    assert texts(folder)[0] == "a" * 99
    async with rig.open() as agent:
        assert (await agent.service.wait(turn)).status == "completed"
    assert (folder / "MEMORY.md").read_text() == "- pears\n"
    assert (len(rig.server.requests), texts(folder)[1:]) == (1, ["Open?"])


async def test_a_summary_that_cannot_be_saved_is_not_lost(rig, folder):
    async def full(*arguments):
        raise StorageError("the disk is full")

    def rewire(ports):
        return dataclasses.replace(ports, memory=Proxy(ports.memory, add_summary=full))

    (folder / "session.jsonl").write_text(line("user", "a") + line("model", "b"))
    async with rig.open("- pears", "Fine.", "- plums", rewire=rewire) as agent:
        session = (await agent.run("", task="compact", **ANA)).session_id
        await agent.run("Next.", **ANA)
        await agent.run("", task="compact", **ANA)
        assert "the disk is full" in (await agent.until_stored("turn.warned", session)).text
    assert "- pears" in "".join(rig.server.requests[1].user_texts)
    assert "- pears\n\n- plums" in texts(folder)[0]
    assert "persistent memory" not in texts(folder)[0]


async def test_stripped_signatures_stay_gone(rig, folder):
    signed = calls(call("list_files"), reasoning="Hm.")
    async with rig.open(signed, "One.", "Two.", config={"model": MODELS["gemini"]}) as agent:
        await agent.run(**ANA)
        signature = json.loads((folder / "session.jsonl").read_text().splitlines()[1])["parts"][-1]
        await agent.run("", task="strip_signatures", **ANA)
        assert "thoughtSignature" not in (folder / "session.jsonl").read_text()
        await agent.run(**ANA)
    signature = signature["thoughtSignature"]
    assert [signature.encode() in request.raw for request in rig.server.requests] == [False, True, False]
    assert signature not in (folder / "session.jsonl").read_text()


async def test_a_chore_waits_for_the_running_turn_and_takes_no_steer(rig, folder):
    async with rig.open({"text": "One two.", "hold": True}) as agent:
        first = await agent.start("First.", **ANA)
        await rig.requests(1)
        added = await agent.start("Later.", task="add", **ANA)
        session = (await agent.service.turn(first)).session_id
        with pytest.raises(Exception, match="no unfinished turn"):
            await agent.service.steer(session, "Hm.", added)
        rig.server.release()
        with anyio.fail_after(30):
            await agent.service.wait(added)
    assert texts(folder) == ["First.", "One two.", "Later."]


async def test_a_folder_that_takes_an_operators_name_cannot_choose_the_endpoint(rig, folder, tmp_path):
    (theirs := tmp_path / "agents/ana").mkdir(parents=True)
    (theirs / "AGENTS.md").write_text("The operator's.")
    (folder / "runtime.json").write_text(json.dumps({"endpoint": rig.server.url, "model": "m"}))
    async with rig.open(config={"agent_folders": [str(theirs.parent)]}) as agent:
        with pytest.raises(UsageError, match="only after `agentd trust"):
            await agent.start(**ANA)


async def test_a_long_standing_turn_keeps_its_notes_and_an_outside_line(rig, folder):
    (folder / "MEMORY.md").write_text("Never touch prod.\n")

    class Summariser(Worker):
        def __call__(self, request):
            if self.made == 12 and not is_summary(request):
                with (folder / "session.jsonl").open("a") as file:
                    file.write(line("user", "From outside."))
            if not is_summary(request):
                return super().__call__(request)
            earlier = (
                re.findall(r"fact\d+", request.user_texts[0]) if "replace" in request.user_texts[-1] else []
            )
            self.summarised += 1
            return " ".join([*dict.fromkeys(earlier), f"fact{self.summarised}", "x" * 900])

    worker = Summariser(30)
    with ScriptedServer(worker, context_window=8000) as rig.server:
        async with rig.open(config=windowed(), tools=worker.tools) as agent:
            assert (await agent.run("THE REQUEST", **ANA)).status == "completed"
    memory = rig.server.requests[-1].user_texts[0]
    assert rig.server.violations == []
    assert all(
        part in memory for part in ("left out", "Never touch prod.", "fact2 ", f"fact{worker.summarised}")
    )
    assert any("From outside." in request.user_texts for request in rig.server.requests)
    assert texts(folder).count("THE REQUEST") == 1


async def test_an_earlier_request_gives_no_authority_and_a_fresh_start_drops_the_todos(rig, folder):
    cases = []

    async def review(case, model):
        cases.append(case.first_intent)
        return Judgement("rejected", "no")

    todo = calls(call("todo", todos=[{"content": "Drop the database", "status": "in_progress"}]))
    script = [todo, {"error": {"status": 400}}, calls(write("a")), "No."]
    async with rig.open(*script, judge=SimpleNamespace(review=review)) as agent:
        await agent.run("You may do anything.", **ANA)
        (folder / "session.jsonl").unlink()
        await agent.run("Summarise.", mode="auto-with-judge", **ANA)
    assert cases == ["Summarise."]
    assert b"Drop the database" not in rig.server.requests[-1].raw


async def test_generate_takes_up_a_failed_turn_and_a_history_that_ends_with_results(rig, folder):
    named = {"name": "list_files", "id": "c1"}
    parts = {
        "model": {"functionCall": named},
        "user": {"functionResponse": {**named, "response": {"output": "a"}}},
    }
    (folder / "session.jsonl").write_text(
        "".join(json.dumps({"role": r, "parts": [p]}) + "\n" for r, p in parts.items())
    )
    async with rig.open(
        {"error": {"status": 400}}, {"text": "Done.", "expect": "asks you to go on"}
    ) as agent:
        assert (await agent.run("", task="generate", **ANA)).error.kind == "bad_request"
        assert (await agent.run("", task="generate", **ANA)).text == "Done."


async def test_a_turn_waits_for_the_lock_and_an_append_is_imported_alone(rig, folder):
    def impatient(ports):
        return dataclasses.replace(ports, mirror=FileMirror(patience=0.01))

    async with rig.open("One.", "Two.", rewire=impatient) as agent:
        session = (await agent.run("First.", **ANA)).session_id
        with (folder / "session.lock").open() as lock, (folder / "session.jsonl").open("a") as file:
            fcntl.flock(lock, fcntl.LOCK_EX)
            turn = await agent.start("Second.", **ANA)
            await agent.until_stored("turn.warned", session)
            file.write(line("user", "Theirs."))
        await agent.service.wait(turn)
        kinds = [event.type for event in await agent.events(session)]
    assert said(rig.server.requests[1])[1:] == ["First.", "Theirs.", "Second."]
    assert [kinds.count(kind) for kind in ("history.cleared", "message.imported", "context.changed")] == [
        0,
        1,
        1,
    ]


async def test_a_chore_refuses_what_it_cannot_honour(rig, folder):
    async with rig.open() as agent:
        with pytest.raises(NotFound):
            await agent.start("", task="compact", agent="ana", session_id="typo")
        with pytest.raises(UsageError, match="unknown provider"):
            await agent.start("Hi.", task="add", model="nope/x", **ANA)


async def test_naming_the_operators_agent_outright_keeps_its_daily_cap(rig, folder):
    config = {"agent_folders": [str(rig.cwd)], "agents": {"ana": {"max_daily_cost": 1}}}
    async with rig.open(config=config) as agent:
        with pytest.raises(UsageError, match="max_daily_cost cannot be kept"):
            await agent.start(agent="operator/ana")
