"""The manual's sequences of commands, typed as they stand, with the scripted model."""

import json
import re
import shutil
import subprocess

import pytest

from tests.docs.manual import block
from tests.docs.shell import lines, run
from tests.support.scripts import call, calls, write
from tests.support.waiting import until


def typed(site, saying, **stand_ins):
    return [run(site, line) for line in lines(block(saying, "sh"), **stand_ins)]


def said(site, *arguments):
    return site.agentd(*arguments, "--output", "json").result


def sessions(site):
    return {session["session_id"] for session in said(site, "sessions")["sessions"]}


@pytest.fixture
def nightly(site):
    """A daemon with the session that the pages speak of."""
    daemon = site.serve()
    site.server.add(calls(call("list_files")), "Nothing here.")
    assert site.agentd("run", "--session", "nightly", "Look around").returncode == 0
    return daemon


def test_the_readmes_run_needs_no_key_and_no_config(site):
    del site.env["AGENTD_CONFIG"], site.env["TEST_KEY"]
    assert (
        typed(site, 'script/replies.json "Look around"', **{"your-project": "."})[-1]
        == "I have looked around.\n"
    )


def test_the_readmes_set_up(site):
    """The config stands for the key."""
    *_, init, doctor = lines(block("export ANTHROPIC_API_KEY=..."))
    run(site, f"AGENTD_CONFIG=new.toml {init}")
    site.server.add("OK")
    run(site, doctor)
    assert (site.cwd / "new.toml").exists()


def test_the_readmes_first_commands(site):
    """With no terminal to ask at, the first is blocked."""
    asks, *others = lines(block("Add a --verbose flag"))
    site.server.add(calls(write("flag")), "I may not.", calls(write("fix")), "Fixed.", "A summary.")
    run(site, asks, code=3)
    assert [run(site, line) for line in others][-1] == "A summary.\n"
    assert {"flag", "fix", "scribe"} - {path.name for path in site.cwd.iterdir()} == {"flag"}


def test_one_ci_job_parks_and_the_next_approves(site):
    site.server.add(calls(write("deployed")), "Deployed.")
    _, start, listing = lines(block("--turn-id deploy-42"))
    start, _, tolerated = start.partition(" || ")
    run(site, start, code=int(re.search(r"-eq (\d+)", tolerated)[1]))
    approval = re.search(r"approval_\w+", run(site, listing))[0]
    assert not (site.cwd / "deployed").exists()
    assert typed(site, "agentd wait deploy-42", **{"$APPROVAL": approval})[-1] == "Deployed.\n"
    assert (site.cwd / "deployed").exists()


def test_a_parked_call_is_approved(site):
    site.server.add(calls(write("fix")), "Fixed.")
    start, listing, approve, wait = lines(block("agentd approve APPROVAL"))
    run(site, start, code=5)
    run(site, approve.replace("APPROVAL", re.search(r"approval_\w+", run(site, listing))[0]))
    assert (run(site, wait), (site.cwd / "fix").exists()) == ("Fixed.\n", True)


def test_a_folder_agent_is_made_edited_and_trusted(site):
    site.serve()
    site.env["EDITOR"] = "sed -i 1iRhyme."
    site.server.add("On Tuesday.")
    assert typed(site, "$EDITOR scribe/")[-1] == "On Tuesday.\n"
    assert "Rhyme." in json.dumps(site.server.requests[0].body)
    typed(site, "agentd trust --revoke scribe")
    run(site, "cd scribe && " + block("flock session.lock"))
    assert "On Wednesday." in run(site, "agentd agent read-session scribe")


def test_a_backup_is_restored(site, nightly):
    elsewhere = {"/srv/backups": str(site.folder)}
    typed(site, "agentd backup /srv", **elsewhere)
    run(site, "agentd sessions delete nightly")
    nightly.terminate()
    nightly.wait()
    typed(site, "journal.db-wal", **elsewhere)
    assert sessions(site) == {"nightly"}


def test_an_export_is_imported(site, nightly):
    run(site, "agentd fork nightly --session review")
    *exports, take_in = lines(block("all.jsonl.gz"))
    for line in exports:
        run(site, line)
    site.env |= {"AGENTD_HOME": str(site.folder / "other"), "AGENTD_SOCKET": str(site.folder / "other.sock")}
    run(site, take_in)
    assert sessions(site) == {"nightly", "review"}


def test_a_schedule_is_added_and_fires(site):
    site.serve()
    listed = typed(site, "agentd schedule add nightly")[-1]
    assert all(name in listed for name in ("nightly", "deploy"))
    site.server.add("It is up.")
    run(site, "agentd schedule run deploy")
    assert until(lambda: site.server.requests)[0].user_texts[-1].endswith("Check the deploy")


def test_a_session_is_forked(site, nightly):
    [seq] = [
        str(one["seq"]) for one in said(site, "show", "nightly")["events"] if one["type"] == "tool.finished"
    ]
    site.server.add("Without it.", "Again.")
    printed = typed(site, "agentd fork nightly --at 42 ", **{"42": seq, "openai/": "responses/"})
    assert (printed[-2:], len(sessions(site))) == (["Without it.\n", "Again.\n"], 4)


def test_a_session_is_replayed(site, nightly):
    git = "git -c user.name=Ana -c user.email=ana@example.org"
    subprocess.run(
        f"git init -q && {git} commit -qm one --allow-empty && git tag v1.4",
        shell=True,
        cwd=site.cwd,
        check=True,
    )
    typed(site, "agentd replay nightly.jsonl", **{"/tmp/fresh": str(site.folder / "fresh")})
    shutil.copy(site.config, site.cwd / "stricter.toml")
    typed(site, "--policy-only")
    assert len(site.server.requests) == 2


def test_the_sockets_first_request_is_answered(site):
    site.serve()
    request = run(site, block("nc -NU").partition(" | ")[0])
    assert site.connect().exchange(request.strip().encode())["result"]["running"] == 0
