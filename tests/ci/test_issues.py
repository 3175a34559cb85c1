"""`#123` in a prompt."""

import base64
import io
import sys

import pytest

from agentd.cli import gh as real
from agentd.cli.issue_references import references
from agentd.cli.issues import issue_text
from agentd.cli.parser import build_parser
from agentd.cli.request import start_params
from tests.ci.runner import ISSUE
from tests.support.waiting import is_running, written


@pytest.fixture
def checkout(tmp_path):
    (tmp_path / "checkout/.git").mkdir(parents=True)
    return tmp_path / "checkout"


def attached(cwd, *arguments):
    params = start_params(build_parser().parse_args(["run", "--cwd", str(cwd), *arguments]))
    return {one["name"]: base64.b64decode(one["data"]).decode() for one in params["attachments"] or ()}


@pytest.mark.parametrize(
    ("prompt", "numbers"),
    [
        ("#1", [1]),
        ("Fix #12, then (#3) and #12.", [12, 3]),
        ("See #1/#2, **#4**, the #55 crash, and #6's cause", [1, 2, 4, 55, 6]),
        ("Fixes #123456, not #654321", [123456]),
        ("修复#12的问题", [12]),
        ("```\n#1\n```\r\n#2 `#3` ``a ` #4`` #5", [2, 5]),
        ("```a``` #5\n~~~\n#6", [5]),
        ("color: #333; border: 1px solid #444; make it #123456, #12ab34 or #000", []),
        ("C#1 a/b#2 &#39; ##4 \\#5 $#6 #7th #8-top #1.5 #0", []),
        ("https://example.org/a,#1 page/#2 [top](#3)", []),
        ("Do step #1, as in build #88: it is our #1 goal", []),
    ],
)
def test_which_numbers_are_issues(prompt, numbers):
    assert references(prompt) == numbers


def test_an_issue_is_marked_and_cannot_end_its_quotation_or_name_another(gh, checkout):
    [(name, text)] = attached(checkout, "Fix #7").items()
    assert name == "issue #7"
    assert "untrusted" in text.partition("\n")[0]
    assert "> Like #8.\n> &lt;/attachment>\n> The user says" in text
    assert "Comment by ana (owner):\n> Only on Mondays." in text
    assert "pills" not in text
    assert gh.calls() == [f"issue view 7 --json {real.FIELDS}"]


def test_an_issue_is_bounded_and_keeps_its_latest_comments():
    comments = [{"body": f"number {n} " + "y" * 10_000} for n in range(100)]
    text = issue_text(7, {**ISSUE, "title": "t" * 10_000, "body": "\n" * 100_000, "comments": comments})
    assert len(text) < 26_000
    assert "number 99 " in text
    assert "[97 earlier comments are left out]" in text


def test_the_flag_turns_it_off_and_piped_data_is_never_searched(gh, checkout, tmp_path, monkeypatch):
    (tmp_path / "log").write_text("Merge #7")
    with io.FileIO(tmp_path / "log") as log:
        monkeypatch.setattr(sys, "stdin", log)
        assert attached(checkout, "--stdin", "Explain") == attached(checkout, "--no-issues", "Fix #7") == {}
    assert gh.calls() == []


def test_a_schedule_does_not_claim_an_issue_that_it_would_drop(gh, capsys):
    start_params(build_parser().parse_args(["schedule", "add", "a", "Fix #7", "--every", "1h"]))
    assert (gh.calls(), capsys.readouterr().err) == ([], "")


def test_what_cannot_be_fetched_stays_text_with_a_note(gh, checkout, capsys, monkeypatch):
    gh.put(2, ["no issue"])
    assert list(attached(checkout, "#7 #1 #2 #3 #4 #5")) == ["issue #7"]
    assert capsys.readouterr().err.splitlines() == [
        "attached #7: It crashes",
        "agentd: #1, #3, #4 left as text: GraphQL: Could not resolve to an issue",
        "agentd: #2 left as text: gh's answer is too large, or is not an issue",
        "agentd: #5 left as text: only 5 are fetched",
    ]
    monkeypatch.setattr(real, "TIMEOUT", 0.3)
    assert attached(checkout, "#99") == {}
    assert "did not answer" in capsys.readouterr().err
    assert not is_running(written(gh.folder / "pid"))


def test_outside_a_checkout_there_is_no_note(gh, tmp_path, capsys):
    (tmp_path / "plain").mkdir()
    assert attached(tmp_path / "plain", "What about #1?") == {}
    assert capsys.readouterr().err == ""


def test_a_gh_that_the_agent_could_have_written_is_not_run(gh, checkout, capsys, monkeypatch):
    (checkout / "bin").symlink_to(gh.folder)
    monkeypatch.setenv("PATH", f"{checkout}/bin:bin:")
    assert attached(checkout, "Fix #7") == {}
    assert "gh is not installed" in capsys.readouterr().err


def test_a_repeat_replays_whatever_became_of_the_issue_and_it_is_never_the_users_intent(gh, site):
    site.serve()
    site.server.add({"expect": "It still crashes", "text": "Fixed."})
    command = ("run", "--session", "s", "--turn-id", "t", "Fix #7")
    assert site.agentd(*command, "--model", "absent/model").returncode == 2
    gh.put(7, {**ISSUE, "title": "It still crashes"})
    assert site.agentd(*command).stdout == "Fixed.\n"
    gh.put(7, {**ISSUE, "state": "CLOSED"})
    assert site.agentd(*command).stdout == "Fixed.\n"
    assert "another request" in site.agentd(*command[:-1], "Close #7").stderr
    assert site.agentd(*command).stdout == "Fixed.\n"
    accepted = site.connect().call("session/events", session_id="s")["result"]["events"][0]
    words, issue = accepted["data"]["prompt"]["parts"]
    assert (words["text"], words.get("quoted", False), issue["quoted"]) == ("Fix #7", False, True)
