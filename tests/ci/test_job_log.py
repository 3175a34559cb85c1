"""Model text in a job's log, outputs and summary."""

import json
import re

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from agentd.cli.job_log import Defuser
from agentd.cli.step_report import outputs, summary, write_step_report
from tests.ci.runner import HOSTILE, commands_in, github_variables, read_outputs, step
from tests.support.scripts import bash

PIECES = st.lists(
    st.sampled_from([":", "::", "#", "[", " ", "\n", "\r", "\x1b", "\xa0", "x", "\\"]), max_size=20
)


def result(text, **changes):
    usage = {"input_tokens": 5, "output_tokens": 2, "cost_usd": None}
    fixed = {
        "session_id": "s",
        "turn_id": "t",
        "status": "completed",
        "steps": 1,
        "denials": [],
        "error": None,
    }
    return {**fixed, "usage": usage, "text": text, **changes}


@given(PIECES)
def test_no_command_survives_however_it_is_split_and_json_keeps_its_meaning(pieces):
    text, defuser = "".join(pieces), Defuser()
    bytewise = b"".join(defuser.defuse(bytes([byte])) for byte in text.encode())
    assert bytewise == Defuser().defuse(text.encode())
    assert commands_in(bytewise.decode()) == []
    assert json.loads(Defuser().defuse(json.dumps({text: [text]}, indent=1).encode())) == {text: [text]}


def test_ordinary_text_is_left_alone():
    text = b"std::vector a[0]\n## Title [x]\n: a :: b\n"
    assert Defuser().defuse(text) == text


def test_the_log_is_safe_and_files_and_variables_get_exact_bytes(gh, site):
    site.serve()
    site.server.add(bash("echo '##[error]f'; exit 1", text=HOSTILE), HOSTILE)
    script = """
        agentd run --session s --turn-id t --mode auto Go
        for format in json jsonl ag-ui; do agentd wait t --output $format; done
        agentd show s
        agentd wait t | tee /dev/null | cat
        agentd wait t > file
        agentd wait t | while read -r line; do echo "$line"; done
        agentd wait t | tee copy | dd status=none > program
        answer=$(agentd wait t); echo "$answer" > variable
        GITHUB_ACTIONS= GITLAB_CI=true agentd wait t
    """
    ran = step(script, site.cwd, site.env | github_variables(site.folder / "runner"))
    assert ran.returncode == 0, ran.stderr
    assert commands_in(ran.stdout + ran.stderr) == []
    assert "error]f" in ran.stderr
    frames = [json.loads(line) for line in ran.stdout.split("\n") if line.startswith('{"type": "result"')]
    assert [frame["text"] for frame in frames] == [HOSTILE] * 2
    for name in ("file", "copy", "program", "variable"):
        assert (site.cwd / name).read_bytes() == f"{HOSTILE}\n".encode(), name
    written = read_outputs((site.folder / "runner/GITHUB_OUTPUT").read_bytes().decode())
    assert [written[name] for name in ("status", "session_id", "turn_id", "text")] == [
        "completed",
        "s",
        "t",
        HOSTILE,
    ]


def test_text_cannot_add_an_output():
    text = "a\nEOF\nstatus=hacked\nx<<EOF\0"
    written = read_outputs(outputs(result(text, output={"a": "\n"}), 0))
    assert (written["status"], written["text"], written["cost_usd"]) == ("completed", text[:-1], "")
    assert (json.loads(written["output"]), written["truncated"]) == ({"a": "\n"}, "false")


def test_outputs_are_bounded_and_an_unfinished_turn_has_no_text():
    written = read_outputs(outputs(result("€" * 100_000, output="x" * 100_000), 0))
    assert (written["text"], written["output"], written["truncated"]) == ("€" * 20_000, "", "true")
    cut_short = result("Let me look", status="limit", error={"kind": "limit", "message": "too many steps"})
    written = read_outputs(outputs(cut_short, 4))
    assert (written["text"], written["error"], written["exit_code"]) == ("", "too many steps", "4")


def test_text_cannot_add_markup_to_the_summary():
    text = "</pre></td>\n\n# Big <img src=x> ![a](b) [c](d)\r\r" + "`" * 300 + "\n\n<!--"
    denial = {"tool": text, "arguments": {"a": text}, "outcome": "denied", "by": "rule", "reason": text}
    hostile = result(text, session_id=text, denials=[denial], error={"kind": "x", "message": text})
    page = MarkdownIt().render(summary(hostile, 1 << 20))
    assert set(re.findall(r"<([^/][^>]*)>", page)) == {"h3", "table", "tr", "th", "td", "p", "strong", "pre"}
    assert page.count("<pre>") == page.count("</pre>") == 3


def test_the_summary_stays_within_githubs_limit(tmp_path, monkeypatch, capsys):
    path = tmp_path / "summary"
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(path))
    monkeypatch.setenv("GITHUB_OUTPUT", str(tmp_path / "absent/output"))
    for _ in range(4):
        write_step_report(result('"' * 2_000_000), 0)
    assert path.stat().st_size <= 1 << 20
    assert path.read_text().count("The rest is left out.") == 4
    assert "cannot write to GITHUB_OUTPUT" in capsys.readouterr().err
