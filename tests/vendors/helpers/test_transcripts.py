import json
import os

import pytest

from agentd.vendor_hooks import transcript


def claude(role, content, id=None, **more):
    return {"type": role, "message": {"id": id, "content": content}, **more}


def text(words):
    return [{"type": "text", "text": words}]


def codex(kind, **fields):
    return {"type": "response_item", "payload": {"type": kind, **fields}}


def said(role, words, origin=None):
    metadata = origin and {"content_item_kinds": [origin]}
    return codex(
        "message", role=role, content=text(words), internal_chat_message_metadata_passthrough=metadata
    )


CLAUDE = [
    claude("user", "Earlier"),
    claude("assistant", text("Old."), "m0"),
    claude("user", "<command-name>/fix</command-name>\n<command-args>it</command-args>"),
    claude("user", text("The command's body"), isMeta=True),
    claude("assistant", [{"type": "thinking", "thinking": "Hm"}, *text("Looking.")], "m1"),
    claude("assistant", [{"type": "tool_use", "name": "shell", "input": {"cmd": "ls"}}], "m1"),
    claude("user", [{"type": "tool_result", "content": text("a.py")}]),
    claude("user", "A summary", isCompactSummary=True),
    claude("assistant", text("Done,\nwith é."), "m2"),
    claude("user", "A subagent's task", isSidechain=True),
    claude("assistant", text("A subagent's answer"), "m3", isSidechain=True),
    claude("user", text("[Request interrupted by user]")),
    claude("user", "<local-command-stdout>ok</local-command-stdout>"),
    {"type": "api-request-blob", "message": {"role": "user", "content": "A copy"}},
]
CODEX = [
    said("user", "Earlier"),
    said("assistant", "Old."),
    said("user", "/fix it", "user.text"),
    said("developer", "Rules"),
    said("user", "Context", "environments.environment_context"),
    said("user", "<environment_context>/w</environment_context>"),
    said("assistant", "Looking.", "unknown"),
    codex("function_call", name="shell", arguments='{"cmd": "ls"}'),
    codex("function_call_output", output="a.py"),
    codex("reasoning", content=text("Hm")),
    said("assistant", "Done,\nwith é."),
    {"type": "event_msg", "payload": {"type": "task_complete", "last_agent_message": "Done,\nwith é."}},
]
either_format = pytest.mark.parametrize("records", [CLAUDE, CODEX], ids=["claude", "codex"])


def lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "transcript.jsonl"


@pytest.fixture
def last(agentd, path):
    def read(what, content, *flags):
        path.write_bytes(content.encode())
        return agentd("hook", "--transcript", path, "--last", what, *flags)

    return read


@either_format
@pytest.mark.parametrize("block", [1, 7, 1 << 16])
def test_the_last_answer_and_the_last_turn(last, records, block, monkeypatch):
    monkeypatch.setattr(transcript, "_BLOCK_BYTES", block)
    assert last("answer", lines(records)).stdout == "Done,\nwith é.\n"
    shown = "prompt: /fix it\ntext: Looking.\ncall: shell ls\nresult: a.py\ntext: Done,\n  with é.\n"
    assert last("turn", lines(records)).stdout == shown
    assert json.loads(last("turn", lines(records), "--output", "json").stdout) == {
        "prompt": "/fix it",
        "slash_command": {"name": "fix", "arguments": "it"},
        "answer": "Done,\nwith é.",
        "entries": [
            {"type": "text", "text": "Looking."},
            {"type": "call", "tool": "shell", "input": {"cmd": "ls"}},
            {"type": "result", "text": "a.py"},
            {"type": "text", "text": "Done,\nwith é."},
        ],
    }


@either_format
def test_a_bom_crlf_a_torn_end_and_odd_records_change_nothing(last, records):
    odd = [None, [], {"type": "user", "message": 1}, claude("assistant", [1, {"text": 2}]), codex(3)]
    content = "\ufeff" + lines([*records[2:], *odd]).replace("\n", "\r\n\r\n") + '{"type": "assist'
    done = last("turn", content)
    assert (done.stdout, done.stderr) == (last("turn", lines(records).rstrip()).stdout, "")


def test_the_blocks_of_one_message_make_one_answer(last):
    records = [claude("assistant", text(words), id) for words, id in (("A", "m1"), ("B", "m2"), ("C", "m2"))]
    assert json.loads(last("answer", lines(records), "--output", "json").stdout) == {"answer": "B\n\nC"}


@pytest.mark.parametrize(
    "records",
    [
        [*CLAUDE, claude("user", "Again"), claude("assistant", text("401"), isApiErrorMessage=True)],
        [
            *CODEX,
            said("user", "Again"),
            {"type": "event_msg", "payload": {"type": "task_complete", "error": {"message": "401"}}},
        ],
    ],
)
def test_an_error_is_no_answer(last, records):
    turn = json.loads(last("turn", lines(records), "--output", "json").stdout)
    assert (turn["answer"], turn["entries"]) == (None, [{"type": "error", "text": "401"}])


def test_a_long_line_is_read_and_what_is_skipped_is_reported(last, monkeypatch):
    monkeypatch.setattr(transcript, "_LONGEST_LINE", 3_000_000)
    content = lines([said("assistant", "a" * 2_000_000), said("assistant", "b" * 3_000_000)]) + "{torn\n"
    done = last("answer", content)
    assert done.stdout == "a" * 2_000_000 + "\n"
    assert done.stderr.count("skipped the line at byte") == 2


def test_a_large_file_is_read_from_its_end(agentd, path):
    with path.open("wb") as file:
        file.seek(1 << 36)  # a hole, which it would take minutes to read
        file.write(f"\n{lines(CLAUDE)}".encode())
    done = agentd("hook", "--transcript", path, "--last", "turn")
    assert (done.stdout.partition("\n")[0], done.stderr) == ("prompt: /fix it", "")


def test_the_payload_names_the_transcript_and_its_own_answer_is_newer(agentd, path, tmp_path):
    path.write_text(lines(CLAUDE))
    payload = {"hook_event_name": "Stop", "transcript_path": str(path)}
    assert agentd("hook", "--last", "answer", stdin=payload).stdout == "Done,\nwith é.\n"
    newer = payload | {"last_assistant_message": "New."}
    assert agentd("hook", "--last", "answer", stdin=newer).stdout == "New.\n"

    (tmp_path / "agent.jsonl").write_text(lines(record for record in CLAUDE if "isSidechain" in record))
    payload |= {"hook_event_name": "SubagentStop", "agent_transcript_path": str(tmp_path / "agent.jsonl")}
    assert agentd("hook", "--last", "answer", stdin=payload).stdout == "A subagent's answer\n"


@pytest.mark.parametrize("what", ["answer", "turn"])
def test_nothing_to_read_is_an_error(agentd, last, path, what):
    done = last(what, "")
    assert (done.returncode, done.stdout) == (1, "")
    assert f"{path}: it holds no {what}" in done.stderr
    path.write_text(lines(CLAUDE), "utf-16")
    assert "UTF-16" in agentd("hook", "--transcript", path, "--last", what).stderr
    path.unlink()
    os.mkfifo(path)
    assert "not a regular file" in agentd("hook", "--transcript", path, "--last", what).stderr
