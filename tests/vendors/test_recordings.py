"""Streams that were recorded from the real CLIs."""

import json
from pathlib import Path

import pytest

from adapters.vendors.output import Output
from adapters.vendors.reader import Delta
from adapters.vendors.registry import cli_named
from ports.model import ModelError
from ports.usage import Usage

ROOT = Path(__file__).resolve().parents[2] / "../shared/data/cli-streams"
INDEX = json.loads((ROOT / "index.json").read_text()) if (ROOT / "index.json").exists() else []
NAMES = {"claude": "claude-code", "gemini": "gemini-cli", "codex": "codex", "opencode": "opencode"}
ANSWER = "The answer is 42."

pytestmark = pytest.mark.skipif(not INDEX, reason="the recordings are not in this checkout")


def read(cli, case, before=None, size=1 << 16):
    [entry] = [entry for entry in INDEX if (entry["cli"], entry["case"]) == (cli, case)]
    reader, data = cli_named(NAMES[cli]).reader(before or Usage()), (ROOT / entry["file"]).read_bytes()
    output = Output(reader)
    items = [item for start in range(0, len(data), size) for item in output.feed(data[start : start + size])]
    return reader, items, reader.verdict(entry["exit_code"], "")


def expected(cli, case):
    """The verdict, the kinds of activity, and the tokens in, cached and out."""
    once, twice, nothing = (120, 20, 10), (240, 40, 20), (0, 0, 0)
    denied = ["tool_call", "tool_result", "refusal"]
    retried = ["rate_limit"] if cli in ("claude", "codex") else []
    match case, cli:
        case "plain" | "resumed", _:
            return ANSWER, ["text"], once
        case "tool_call", _:
            return ANSWER, ["tool_call", "tool_result", "text"], twice
        case "approval_denied", "opencode":
            return "", denied, once
        case "approval_denied", "claude":
            return ANSWER, ["tool_call", "refusal", "tool_result", "text"], twice
        case "approval_denied", _:
            return ANSWER, [*denied, "text"], twice
        case "error_401", _:
            return "auth", [], nothing
        case "error_429_then_ok", _:
            return ANSWER, [*retried, "text"], once
        case "stream_cut" | "stream_cut_then_ok", "gemini":
            return "unavailable", ["text"], nothing
        case "stream_cut", _:
            return "unavailable", [], (1320, 220, 11) if cli == "claude" else nothing
        case "stream_cut_then_ok", _:
            return ANSWER, ["text"], (240, 40, 11) if cli == "claude" else once


@pytest.mark.parametrize("entry", INDEX, ids=lambda entry: entry["file"])
def test_events_usage_and_verdict(entry):
    cli, case = entry["cli"], entry["case"]
    before = read(cli, "tool_call")[0].accumulated if case == "resumed" else None
    reader, items, verdict = read(cli, case, before)
    session, *activities = [item for item in items if not isinstance(item, Delta)]
    usage = reader.usage
    assert (
        verdict.kind if isinstance(verdict, ModelError) else verdict,
        [activity.kind for activity in activities if activity.kind != "notice"],
        (usage.input_tokens, usage.cached_tokens, usage.output_tokens),
    ) == expected(cli, case)
    assert (session.kind, len(session.text) >= 30) == ("session", True)
    assert read(cli, case, before, size=7)[1] == items
    if verdict == ANSWER:
        assert "".join(item.text for item in items if isinstance(item, Delta)) == ANSWER
    if case in ("plain", "resumed"):
        assert usage.cost_usd == (0.000302 if cli == "claude" else None)
    if case == "tool_call":
        call, result = [activity for activity in activities if activity.call_id]
        assert "echo hello-from-tool" in call.arguments["command"]
        assert (result.call_id, result.text.strip(), result.is_error) == (
            call.call_id,
            "hello-from-tool",
            False,
        )


@pytest.mark.parametrize(
    "entry",
    [entry for entry in INDEX if entry["case"] in ("tool_call", "approval_denied", "error_401")],
    ids=lambda entry: entry["file"],
)
async def test_the_turns_status(rig, tmp_path, entry):
    player, name = tmp_path / "player", NAMES[entry["cli"]]
    player.write_text(f"#!/bin/sh\ncat '{ROOT / entry['file']}'\nexit {entry['exit_code']}\n")
    player.chmod(0o755)
    result = await rig.run(config={"model": f"{name}/m", "vendors": {name: {"binary": str(player)}}})
    verdict, _, tokens = expected(entry["cli"], entry["case"])
    status = {"tool_call": "completed", "approval_denied": "blocked", "error_401": "failed"}[entry["case"]]
    said = result.error.kind if status == "failed" else result.text
    assert (result.status, said, result.usage.input_tokens) == (status, verdict, tokens[0])
