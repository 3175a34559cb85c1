from functools import partial

import pytest

from agentd.replay.likeness import Likeness
from ports.messages import ToolCall
from tests.support.scripts import bash, call, calls, write


async def test_a_changed_result_stops_the_replay_before_the_next_call_and_any_hook(rig, tape):
    (rig.cwd / "a.txt").write_text("same\nold\n")
    (tape.cwd / "a.txt").write_text("same\nnew\n")
    await rig.run(calls(call("bash", command="cat a.txt"), write("later")), "Done.")
    hooks = [{"name": "after", "point": "post_tool", "command": "touch hooked"}]

    found = (await tape.replay({"hooks": hooks})).divergence

    assert (found.kind, found.where.step, found.where.tool) == ("result", 1, "bash")
    assert rig.events[found.where.seq - 1].result.text == "same\nold"
    assert found.diff.endswith(" same\n-old\n+new")
    assert [path.name for path in tape.cwd.iterdir()] == ["a.txt"]
    assert (await tape.replay({"hooks": hooks}, ignore=["old|new"])).divergence is None
    assert (tape.cwd / "hooked").exists()


@pytest.mark.parametrize(("effect", "outcome"), [("deny", "denied"), ("ask", "ask")])
async def test_a_stricter_rule_stops_the_whole_batch(rig, tape, effect, outcome):
    await rig.run(calls(write("a"), write("b")), "Done.")

    found = (await tape.replay({"policy": {effect: ["write_file(b)"]}})).divergence

    assert (found.kind, found.recorded) == ("verdict", "allowed by mode:auto")
    assert found.replayed.startswith(f"{outcome} by rule:write_file(b)")
    assert list(tape.cwd.iterdir()) == []


async def test_a_call_that_was_refused_does_not_run_under_a_looser_policy(rig, tape):
    await rig.run(calls(write("a")), "Done.", config={"policy": {"deny": ["write_file(a)"]}})

    assert (await tape.replay()).divergence.kind == "verdict"
    assert list(tape.cwd.iterdir()) == []


async def test_an_answer_that_a_hook_now_refuses_or_now_accepts_changes_the_status(rig, tape):
    guard = {"hooks": [{"name": "done", "point": "post_session", "command": "test -e done || exit 2"}]}
    async with rig.open("Early.", bash("touch done"), "Done.", config=guard) as agent:
        assert (await agent.run()).steps == 3
    async with rig.open("Unguarded.") as agent:
        await agent.run(session_id="free")

    refused = (await tape.replay(guard, tape.export("free"))).divergence
    accepted = (await tape.replay()).divergence

    assert (refused.kind, refused.recorded) == ("status", "completed after step 1")
    assert "hook:done sent the answer back" in refused.replayed
    assert (accepted.recorded, accepted.replayed) == ("completed after step 3", "completed after step 1")
    assert (await tape.replay(guard)).divergence is None


async def test_policy_only_lists_the_changed_verdicts_and_starts_nothing(rig, tape):
    old = {"policy": {"deny": ["write_file(a)"]}}
    await rig.run(calls(write("a"), write("b"), call("nothing")), bash("echo hi"), "Done.", config=old)
    (rig.cwd / "b").unlink()
    starts = f"touch {rig.cwd}/started"
    new = {
        "policy": {"ask": ["bash(echo *)"]},
        "hooks": [
            {"name": point, "point": point, "command": starts} for point in ("pre_tool", "pre_session")
        ],
        "mcp": {"servers": {"one": {"command": "sh", "args": ["-c", starts]}}},
    }

    found = await tape.recheck(new)

    assert [(c.where.step, c.recorded.outcome, c.now.outcome, c.now.by) for c in found.changes] == [
        (1, "denied", "allowed", "mode:auto"),
        (2, "allowed", "ask", "rule:bash(echo *)"),
    ]
    assert (found.calls, list(rig.cwd.iterdir())) == (3, [])
    assert (await tape.recheck(old, cwd=str(tape.cwd))).changes == []
    refused = await tape.recheck({**old, "clients": {"modes": ["standard"]}})
    assert [change.now.by for change in refused.changes] == ["config", "config"]
    [stricter] = (await tape.recheck(old, mode="readonly")).changes
    assert stricter.where.arguments["path"] == "b"


@pytest.mark.parametrize(
    ("recorded", "replayed", "same"),
    [
        ("in /a/p/x", "in /b/q/x", True),
        ("the file says /a/p.", "the file says /a/p.", True),
        ("/a/p2", "/b/q2", False),
        ("3 passed in 0.12s", "3 passed in 1.50s", True),
        ("3 passed in 0.12s", "2 passed in 0.12s", False),
        ("Time: 0.9 s (5 ms), 0m1.002s", "Time: 1.2 s (12 ms), 0m0.990s", True),
        ("x\n", "x", False),
        ("/tmp/tmp.AbCdEfGhIj/f", "/tmp/tmp.0123456789/f", True),
    ],
)
def test_what_may_vary(recorded, replayed, same):
    assert (Likeness("/a/p", "/b/q").difference("bash", recorded, replayed) is None) == same


def test_an_entrys_new_id_replaces_no_word_of_a_command():
    likeness, macro = Likeness("/a", "/b"), "<SCRATCHPAD_DATA id='%s' />"
    assert not likeness.difference("create_scratchpad", '{"id":"8080"}', '{"id":"k3f9"}')

    def moved(tool, text):
        return likeness.arguments(ToolCall("c", tool, {"it": text}))["it"]

    assert moved("bash", "kill 8080 '8080'") == "kill 8080 '8080'"
    assert moved("get_scratchpad", "8080") == "k3f9"
    assert moved("run_command", macro % "8080") == macro % "k3f9"


def test_cut_output_must_agree_in_its_head_its_tail_and_its_length():
    def cut(head, tail, lines=9):
        return (
            f'{head}\n<SCRATCHPAD_DATA id="ab12" size="99" lines="{lines}" />\n[7 bytes not shown.]\n{tail}'
        )

    differs = partial(Likeness("/a", "/b").difference, "bash")
    assert not differs(cut("1\n2", "8\n9"), cut("1", "7\n8\n9"))
    assert differs(cut("1\n2", "9"), cut("0", "9"))
    assert differs(cut("1", "9"), cut("1", "8"))
    assert differs(cut("1", "9"), cut("1", "9", lines=10))


@pytest.mark.parametrize(
    ("reading", "then", "now"),
    [
        (call("bash", command="cat f"), '<div id="main">', '<div id="body">'),
        (call("bash", command="cat f"), '{"id":"1001"}', '{"id":"2002"}'),
        (call("bash", command="cat f"), "timeout: 30s", "timeout: 5s"),
        (call("read_file", path="f"), "Wait 1.5 seconds.", "Wait 0.5 seconds."),
        (call("bash", command="cat f"), "y\n" * 30_000, "y\n"),
        (call("bash", command="cat f"), "y\n" * 30_000, "y\n" * 15_000 + "no\n" + "y\n" * 14_999),
    ],
    ids=["html id", "json id", "setting", "duration in a file", "no longer cut", "middle of cut"],
)
async def test_a_change_is_not_taken_for_noise(rig, tape, reading, then, now):
    (rig.cwd / "f").write_text(then)
    (tape.cwd / "f").write_text(now)
    await rig.run(calls(reading), "Done.")

    assert (await tape.replay()).divergence.kind == "result"
