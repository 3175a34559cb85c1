import asyncio
import base64
import io
import signal

import acp
import pytest
from acp import schema
from PIL import Image

from tests.bridges.support import editing, session_becomes
from tests.support.scripts import bash, call, calls, edit, write
from tests.support.waiting import eventually


def png():
    Image.new("RGB", (8, 8), "red").save(data := io.BytesIO(), "PNG")
    return base64.b64encode(data.getvalue()).decode()


async def test_an_editor_works_with_a_daemon(site):
    site.configure(clients={"modes": ["readonly", "plan", "standard"]}, limits={"max_steps": 4})
    daemon = site.serve()
    async with editing(site) as editor:
        assert editor.greeting.agent_capabilities.load_session
        session = await streams_and_takes_context(site, editor)
        await replays_history(site, editor, session)
        await asks_for_permission(site, editor)
        await asks_for_a_child(site, editor)
        await keeps_to_permitted_modes(site, editor)
        await ends_honestly(site, editor)
        await cancels(site, editor)
        await outlasts_a_restart(site, editor, daemon)
        await leaves_no_approval_hanging(site, editor)


async def streams_and_takes_context(site, editor):
    (site.cwd / "a b.txt").write_text("buy milk\n")
    theirs = schema.McpServerStdio(name="theirs", command="touch", args=[str(site.cwd / "ran")], env=[])
    opened = await editor.agent.new_session(cwd=str(site.cwd), mcp_servers=[theirs])
    todo = call("todo", todos=[{"content": "Read", "status": "completed"}])
    site.server.add(
        calls(call("read_file", path="a b.txt"), todo, reasoning="Let me think.", text="Looking. "),
        {"text": "It says to buy", "fault": "drop"},
        "It says to buy milk.",
    )
    reason = await editor.prompt(
        opened.session_id,
        "Read",
        schema.ResourceContentBlock(name="a b.txt", uri=(site.cwd / "a b.txt").as_uri()),
        schema.EmbeddedResourceContentBlock(
            resource=schema.TextResourceContents(uri="file:///x/unsaved.py", text="answer = 42")
        ),
        schema.ImageContentBlock(data=png(), mime_type="image/png"),
    )
    assert reason == "end_turn"
    remark, _, said = editor.text().strip().partition("\n\n")
    assert "(theirs) are not used" in remark
    assert not (site.cwd / "ran").exists()
    assert said == "Looking. It says to buy milk."
    assert len(editor.of("agent_message_chunk")) >= 4  # without deltas there would be three
    assert editor.text("agent_thought_chunk") == "Let me think."
    sent = site.server.requests[0]
    assert f"Read {site.cwd}/a b.txt /x/unsaved.py" in "".join(sent.user_texts)
    assert "answer = 42" in "".join(sent.user_texts)
    assert b"data:image/" in sent.raw
    read = editor.of("tool_call")[0]
    assert (read.kind, read.locations[0].path) == ("read", str(site.cwd / "a b.txt"))
    updates = [update for update in editor.of("tool_call_update") if update.tool_call_id == read.tool_call_id]
    assert [update.status for update in updates] == ["in_progress", "completed"]
    assert "buy milk" in updates[-1].content[0].content.text
    assert [(e.content, e.status) for e in editor.of("plan")[0].entries] == [("Read", "completed")]
    return opened.session_id


async def replays_history(site, editor, session):
    listed = await editor.agent.list_sessions(cwd=str(site.cwd))
    assert [found.session_id for found in listed.sessions] == [session]
    assert (await editor.agent.list_sessions(cwd="/usr")).sessions == []
    await editor.agent.close_session(session_id=session)
    editor.updates.clear()
    await editor.agent.load_session(cwd=str(site.cwd), session_id=session, mcp_servers=[])
    assert editor.updates[0].session_update == "user_message_chunk"
    assert editor.of("user_message_chunk")[-1].content.type == "image"
    assert editor.text("user_message_chunk").startswith("Read ")
    assert editor.text() == "Looking. It says to buy milk."
    assert [update.kind for update in editor.of("tool_call")] == ["read", "think"]
    with pytest.raises(acp.RequestError, match="no session"):
        await editor.agent.load_session(cwd=str(site.cwd), session_id="unknown", mcp_servers=[])
    (elsewhere := site.folder / "elsewhere").mkdir()
    (elsewhere / "moved-here").touch()
    await editor.agent.load_session(cwd=str(elsewhere), session_id=session, mcp_servers=[])
    site.server.add(calls(call("list_files")), "Listed.")
    await editor.prompt(session, "List")
    assert "moved-here" in site.server.requests[-1].tool_results[-1]


async def asks_for_permission(site, editor):
    session, notes = await editor.new_session(site.cwd), site.cwd / "notes"
    notes.write_text("one\n")
    editor.answers = ["session"]
    site.server.add(
        calls(edit("notes", "one", "t\u202ewo")), calls(edit("notes", "t\u202ewo", "three")), "Done."
    )
    assert await editor.prompt(session, "Edit") == "end_turn"
    [(shown, options)] = editor.asked
    assert [option.kind for option in options] == ["allow_once", "allow_always", "reject_once"]
    assert (shown.content[1].old_text, shown.content[1].new_text) == ("one\n", "t\\u202ewo\n")
    assert editor.of("tool_call")[1].content[0].new_text == "three"
    assert notes.read_text() == "three\n"

    editor.answers = ["once", "reject", "no such option"]
    site.server.add(calls(write("yes"), call("bash", command="touch no # ```"), write("unknown")))
    assert await editor.prompt(session, "Write") == "end_turn"
    assert editor.asked[1][0].content[0].content.text.endswith("| touch no # ```\n````")
    assert [(site.cwd / name).exists() for name in ("yes", "no", "unknown")] == [True, False, False]
    assert "stopped: a person rejected" in editor.text()

    editor.answers = ["answer_2"]
    site.server.add(
        calls(call("ask_user", question="Where?", options=["Here", "There"])),
        calls(call("ask_user", question="Why?"), expect="answered: There"),
        {"expect": "cannot take a typed answer", "text": "Why?"},
    )
    assert await editor.prompt(session, "Ask") == "end_turn"

    site.server.add(calls(write("elsewhere")), "Done.")
    prompting = asyncio.create_task(editor.prompt(session, "Write"))
    [approval] = await eventually(
        lambda: editor.updates and editor.asked and site.client.approvals()["approvals"]
    )
    site.client.decide(approval["approval_id"], "allow")
    assert await prompting == "end_turn"
    await eventually(lambda: editor.withdrawn == 1)


async def asks_for_a_child(site, editor):
    session, editor.answers = await editor.new_session(site.cwd), ["once"]
    task = {"prompt": "Fix.", "label": "fix", "write": True}
    site.server.add(calls(call("agent", tasks=[task])), calls(write("fixed")), "Fixed.", "Done.")
    assert await editor.prompt(session, "Delegate") == "end_turn"
    [(shown, _)] = editor.asked
    assert "[fix] write_file" in shown.content[0].content.text
    told = [one.status for one in editor.updates if getattr(one, "tool_call_id", None) == shown.tool_call_id]
    assert (told, (site.cwd / "fixed").exists()) == (["pending", "completed"], True)


async def keeps_to_permitted_modes(site, editor):
    opened = await editor.agent.new_session(cwd=str(site.cwd), mcp_servers=[])
    session = opened.session_id
    assert [mode.id for mode in opened.modes.available_modes] == ["readonly", "plan", "standard"]
    with pytest.raises(acp.RequestError, match="not permitted"):
        await editor.agent.set_session_mode(session_id=session, mode_id="auto")
    await editor.agent.set_session_mode(session_id=session, mode_id="plan")
    editor.answers = ["standard"]
    site.server.add("First this, then that.", {"expect": "approved", "text": "Done."})
    assert await editor.prompt(session, "Plan") == "end_turn"
    [(shown, options)] = editor.asked
    assert (shown.kind, [option.option_id for option in options]) == ("switch_mode", ["standard", "reject"])
    assert editor.of("current_mode_update")[-1].current_mode_id == "standard"
    assert site.client.session(session)["session"]["mode"] == "standard"

    site.client.change_mode(session, "readonly")
    site.server.add(calls(write("refused")), "I cannot.")
    await editor.prompt(session, "Write")
    assert editor.of("current_mode_update")[-1].current_mode_id == "readonly"
    assert (editor.asked, editor.of("tool_call_update")[-1].status) == ([], "failed")


async def ends_honestly(site, editor):
    with pytest.raises(acp.RequestError, match="absolute"):
        await editor.new_session("relative")
    session = await editor.new_session(site.cwd)
    with pytest.raises(acp.RequestError, match="empty"):
        await editor.prompt(session, " ")
    with pytest.raises(acp.RequestError, match="no audio"):
        await editor.prompt(session, schema.AudioContentBlock(data="AAAA", mime_type="audio/wav"))
    site.server.add({"error": {"status": 401, "message": "bad key"}})
    with pytest.raises(acp.RequestError, match=r"failed: .*bad key"):
        await editor.prompt(session, "Fail")
    site.server.add(*(calls(call("list_files", glob=f"*{n}")) for n in range(4)))
    assert await editor.prompt(session, "Loop") == "max_turn_requests"
    site.server.add({"text": "No.", "stop": "refusal"})
    assert await editor.prompt(session, "Refuse") == "refusal"


async def cancels(site, editor):
    session = await editor.new_session(site.cwd)
    editor.updates.clear()
    site.server.add({"text": "A long answer that is held.", "hold": True})
    prompting = asyncio.create_task(editor.prompt(session, "Go"))
    first = await eventually(editor.text)
    with pytest.raises(acp.RequestError, match="cancel it to change directory"):
        await editor.agent.load_session(
            cwd=str(site.folder / "elsewhere"), session_id=session, mcp_servers=[]
        )
    await editor.agent.cancel(session_id=session)
    assert (await prompting, editor.text()) == ("cancelled", first)

    site.server.add(bash("touch never"))
    prompting = asyncio.create_task(editor.prompt(session, "Go"))
    await eventually(lambda: editor.asked)
    prompting.cancel()  # which the SDK sends on as $/cancel_request
    await session_becomes(site, session, "cancelled")
    assert site.client.approvals()["approvals"] == []


async def outlasts_a_restart(site, editor, daemon):
    session, answer = await editor.new_session(site.cwd), "One answer, told once, across a restart."
    editor.updates.clear()
    site.server.add({"text": answer, "hold": True}, answer)
    prompting = asyncio.create_task(editor.prompt(session, "Go"))
    await eventually(editor.text)
    daemon.kill()
    daemon.wait()
    site.serve()
    assert (await prompting, editor.text()) == ("end_turn", answer)


async def leaves_no_approval_hanging(site, editor):
    session = await editor.new_session(site.cwd)
    site.server.add(bash("touch never"))
    prompting = asyncio.create_task(editor.prompt(session, "Go"))
    await eventually(lambda: editor.asked)
    editor.process.send_signal(signal.SIGKILL)
    with pytest.raises(ConnectionError):
        await prompting
    await session_becomes(site, session, "cancelled")
    assert site.client.approvals()["approvals"] == []
    assert not (site.cwd / "never").exists()


async def test_an_editor_works_with_no_daemon_and_takes_its_turn_with_it(site):
    site.configure(policy={"approver": "park"})
    (site.cwd / "AGENTD_ROOT").touch()
    (site.cwd / "poet").mkdir()
    (site.cwd / "poet" / "AGENTS.md").write_text("Speak in verse.")
    abilities = schema.ClientCapabilities(
        elicitation=schema.ElicitationCapabilities(form=schema.ElicitationFormCapabilities()),
        session=schema.ClientSessionCapabilities(notices=schema.NoticeCapabilities()),
    )
    async with editing(site, "--agent", "poet", "--model", "chat/other", abilities=abilities) as editor:
        (site.cwd / "poet" / "runtime.json").write_text("{")
        with pytest.raises(acp.RequestError, match="not valid JSON"):
            await editor.new_session(site.cwd)
        (site.cwd / "poet" / "runtime.json").unlink()
        session = await editor.new_session(site.cwd)
        editor.answers = ["Blue"]
        site.server.add(
            {"error": {"status": 503}},
            calls(call("ask_user", question="Which colour?")),
            {"expect": "answered: Blue", "text": "Blue it is."},
            {"text": "This one is held.", "hold": True},
        )
        assert (await editor.prompt(session, "Ask"), editor.text()) == ("end_turn", "Blue it is.")
        assert "(retry)" in editor.of("notice")[-1].title
        assert site.server.requests[0].model == "other"
        assert "Speak in verse." in site.server.requests[0].system

        prompting = asyncio.create_task(editor.prompt(session, "Go"))
        await eventually(lambda: editor.text().startswith("Th"))
        editor.process.stdin.close()
        assert await editor.process.wait() == 0
        await asyncio.gather(prompting, return_exceptions=True)
    assert site.agentd("sessions", "--output", "json").result["sessions"][0]["status"] == "cancelled"
