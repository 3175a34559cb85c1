import json
import signal
import subprocess
import sys

import pytest

from tests.bridges.support import checked_run, messages
from tests.support.scripts import call, calls, write
from tests.support.site import finished
from tests.vendors.support import Fake, answers, lent

AG_UI = ("--output", "ag-ui")


def run(site, *arguments):
    ran = site.agentd(*arguments, *AG_UI)
    return ran.returncode, checked_run(ran.frames)


def cut_short(site, cut):
    """A run that meets `cut` while a message is open."""
    site.server.add({"text": "An answer that is held.", "hold": True})
    process, frames = site.spawn("run", "Go", "--reconnect", "0", *AG_UI), []
    while not messages(frames):
        frames.append(json.loads(process.stdout.readline()))
    cut(process)
    frames += map(json.loads, process.stdout)
    return finished(process).returncode, checked_run(frames)


def test_every_ending_closes_the_run(site):
    daemon = site.serve()
    (site.cwd / "notes").write_text("buy milk")
    site.server.add(
        calls(call("read_file", path="notes"), reasoning="Hm, notes.", text="Looking."),
        {"text": "A false start", "fault": "drop"},
        "Buy milk.",
    )
    code, frames = run(site, "run", "Read", "--turn-id", "first")
    assert (code, frames[0]["runId"], frames[-1]["outcome"]) == (0, "first", {"type": "success"})
    assert messages(frames) == ["Looking.", "Buy milk."]
    assert messages(frames, "REASONING_MESSAGE") == ["Hm, notes."]
    by_type = {frame["type"]: frame for frame in frames}
    assert json.loads(by_type["TOOL_CALL_ARGS"]["delta"]) == {"path": "notes"}
    assert "buy milk" in by_type["TOOL_CALL_RESULT"]["content"]
    assert by_type["STEP_FINISHED"]["stepName"] == "step 2"
    assert frames[-1]["result"] == site.client.wait("first")

    site.server.add(calls(write("made"), text="Writing."), "Made.")
    code, frames = run(site, "run", "Write", "--approver", "park", "--turn-id", "second")
    [interrupt] = frames[-1]["outcome"]["interrupts"]
    assert (code, interrupt["reason"]) == (5, "tool_call")
    site.client.decide(interrupt["id"], "allow")
    code, frames = run(site, "wait", "second")
    assert (code, messages(frames)) == (0, ["Writing.", "Made."])

    task = {"prompt": "Fix.", "write": True}
    site.server.add(calls(call("agent", tasks=[task])), calls(write("fixed")), "Fixed.", "Done.")
    code, frames = run(site, "run", "Delegate", "--approver", "park", "--turn-id", "third")
    [interrupt] = frames[-1]["outcome"]["interrupts"]
    names = {frame["toolCallId"]: frame["toolCallName"] for frame in frames if "toolCallName" in frame}
    assert (code, names[interrupt["toolCallId"]]) == (5, "write_file")
    site.client.decide(interrupt["id"], "allow")
    code, frames = run(site, "wait", "third")
    assert (code, messages(frames)) == (0, ["Done."])

    site.server.add(calls(write("other")), "I could not.")
    code, frames = run(site, "run", "Write")
    assert (code, frames[-1]["type"], frames[-1]["code"]) == (3, "RUN_ERROR", "blocked")

    code, frames = run(site, "run", "Go", "--mode", "unknown")
    assert (code, [frame["code"] for frame in frames]) == (2, ["refused"])

    code, frames = cut_short(site, lambda process: process.send_signal(signal.SIGTERM))
    assert (code, frames[-1]["outcome"], len(messages(frames))) == (143, {"type": "cancelled"}, 1)

    code, frames = cut_short(site, lambda _: daemon.kill())
    assert (code, frames[-1]["metadata"]["result"]["error"]["kind"]) == (1, "disconnected")


@pytest.mark.parametrize(
    ("module", "command"), [("ag_ui", ["run", "Go", *AG_UI]), ("acp", ["acp"]), ("mcp", ["mcp"])]
)
def test_a_missing_extra_is_named(site, module, command):
    program = (
        f"import sys; sys.modules[{module!r}] = None; from agentd.cli import main; sys.exit(main({command}))"
    )
    ran = subprocess.run([sys.executable, "-c", program], env=site.env, capture_output=True, text=True)
    assert (ran.returncode, ran.stdout) == (2, "")
    assert f"needs the extra {module.replace('_', '-')!r}" in ran.stderr


def test_a_vendors_cli_is_told_like_any_model(site):
    (site.cwd / "notes").write_text("buy milk")
    site.configure(**Fake(site).config(answers("Buy milk.", lent("read_file", path="notes"))))
    code, frames = run(site, "run", "Read")
    assert (code, messages(frames)) == (0, ["Buy milk."])
    [result] = [frame for frame in frames if frame["type"] == "TOOL_CALL_RESULT"]
    assert "buy milk" in result["content"]
