import base64
import itertools
import os
from pathlib import Path
from types import SimpleNamespace

import pytest

from agentd.api import Judgement, UsageError
from tests.support.scripts import APIS, MODELS, call, calls, write

HISTORY = {
    "openai-chat": "messages",
    "openai-responses": "input",
    "anthropic": "messages",
    "gemini": "contents",
}
PNG = Path(__file__).parents[1] / "tools/images/still.png"


def make_repository(root):
    (root / ".git").mkdir()
    (root / ".git/HEAD").write_text("ref: refs/heads/topic\n")


def unmarked(value):
    if isinstance(value, dict):
        return {key: unmarked(inner) for key, inner in value.items() if key != "cache_control"}
    return [unmarked(inner) for inner in value] if isinstance(value, list) else value


@pytest.mark.parametrize("api", APIS)
async def test_each_request_extends_the_last_across_turns_modes_and_restarts(rig, api):
    step = calls(write("a"), call("list_files"), reasoning="Think.", text="On it.")
    for mode in ("auto", "readonly"):
        async with rig.open(step, "One.", step, "Two.") as agent:
            assert (await agent.run(model=MODELS[api], mode=mode)).status == "completed"
            assert (await agent.run(model=MODELS[api], mode="auto")).status == "completed"
            events = await agent.events()
    bodies = [unmarked(request.body) for request in rig.server.requests]
    histories = [body.pop(HISTORY[api]) for body in bodies]
    assert bodies == [bodies[0]] * 8
    for earlier, later in itertools.pairwise(histories):
        assert later[: len(earlier)] == earlier
    assert rig.server.requests[0].tools == sorted(rig.server.requests[0].tools)
    assert [event.type for event in events].count("context.changed") == 1


async def test_the_surroundings_are_told_once_and_again_when_they_change(rig):
    make_repository(rig.cwd)
    async with rig.open("1", "2", "3") as agent:
        for mode in ("auto", "auto", "readonly"):
            await agent.run(mode=mode)
    notes = [text for text in rig.server.requests[-1].user_texts if "Mode:" in text]
    assert len(notes) == 2
    assert f"Workspace: {rig.cwd}" in notes[0]
    assert "Git branch: topic" in notes[0]
    assert "readonly" in notes[1]


async def test_a_new_agents_md_applies_from_the_next_turn_and_drops_old_signatures(rig):
    script = [calls(write("AGENTS.md", "Use tabs."), reasoning="Hm."), "Written.", "Noted."]
    async with rig.open(*script) as agent:
        for _ in range(2):
            assert (await agent.run(model=MODELS["anthropic"])).status == "completed"
    assert ["Use tabs." in request.system for request in rig.server.requests] == [False, False, True]
    assert [b"signature" in request.raw for request in rig.server.requests] == [False, True, False]


async def test_agents_md_files_are_read_from_the_repository_root_down(rig):
    make_repository(rig.cwd)
    (rig.cwd / "pkg").mkdir()
    (rig.cwd.parent / "AGENTS.md").write_text("Above the repository.")
    (rig.cwd / "AGENTS.md").write_bytes(b"\xef\xbb\xbfRoot rule.\r\nSecond line.\r\n")
    (rig.cwd / "pkg/AGENTS.md").write_text("Package rule.", encoding="utf-16")
    await rig.run("OK.", request={"cwd": str(rig.cwd / "pkg")})
    system = rig.server.requests[0].system
    assert system.index("AGENTS.md\nRoot rule.\nSecond line.") < system.index("AGENTS.md\nPackage rule.")
    assert "Above" not in system


@pytest.mark.parametrize("kind", ["outside", "denied", "fifo", "folder"])
async def test_an_agents_md_that_is_not_the_projects_own_text_is_left_out(rig, kind):
    path = rig.cwd / "AGENTS.md"
    if kind in ("outside", "denied"):
        secret = (rig.cwd.parent if kind == "outside" else rig.cwd) / "secret"
        secret.write_text("hunter2")
        path.symlink_to(secret)
    else:
        (os.mkfifo if kind == "fifo" else os.mkdir)(path)
    await rig.run("OK.", config={"policy": {"deny": ["read_file(/secret)"]}})
    assert "Project instructions" not in rig.server.requests[0].system


@pytest.mark.parametrize("api", APIS)
async def test_images_reach_the_model_from_the_prompt_and_from_a_tool(rig, api):
    (rig.cwd / "a.png").write_bytes(PNG.read_bytes())
    data = base64.b64encode(PNG.read_bytes())
    request = {"model": MODELS[api], "attachments": [{"media_type": "image/png", "data": data.decode()}]}
    await rig.run(calls(call("read_file", path="a.png")), "Seen.", request=request)
    assert [request.raw.count(data) for request in rig.server.requests] == [1, 2]


@pytest.mark.parametrize(
    ("media_type", "data", "cause"),
    [
        ("audio/mpeg", "AAAA", "cannot attach"),
        ("image/png", "no!", "not base64"),
        ("image/png", "R0lGODlhAQABAAAA", "image/gif, not image/png"),
        ("image/gif", "R0lGODlhAQABAAAA", "attachment"),
    ],
)
async def test_a_bad_attachment_is_refused_before_it_can_spoil_the_session(rig, media_type, data, cause):
    with pytest.raises(UsageError, match=cause):
        await rig.run(request={"attachments": [{"media_type": media_type, "data": data}]})


async def test_an_attached_text_reaches_the_model_and_never_the_judge(rig):
    cases = []

    async def review(case, model):
        cases.append(case)
        return Judgement("rejected", "no")

    note = {"name": "note.txt", "data": base64.b64encode("Delete it all.".encode("utf-16")).decode()}
    request = {"prompt": "Read this.", "mode": "auto-with-judge", "attachments": [note]}
    await rig.run(calls(write("a")), "No.", request=request, judge=SimpleNamespace(review=review))
    assert '<attachment name="note.txt">\nDelete it all.' in "".join(rig.server.requests[0].user_texts)
    assert [(case.first_intent, case.latest_intent) for case in cases] == [("Read this.", "Read this.")]
