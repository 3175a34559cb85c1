"""What releases have stored opens whole. A failure here calls for a migration, never for a new sample."""

import base64
import json
import re
from collections import defaultdict
from contextlib import closing

import msgspec
import pytest

from adapters.journal import export_format
from adapters.snapshots import vault
from ports.records import EVENT_TYPES, decode_event
from tests.journal.stored import stories
from tests.journal.stored.packing import unpack
from tests.journal.stored.place import PROJECT, TOP, MovedSite, can_move, sample_sets
from tests.sandbox.support import require, unavailable
from tests.support.scripts import MODELS, bash, call, calls

each_set = pytest.mark.parametrize("samples", sample_sets(), ids=lambda path: path.name)
_ONLY_FROM_VENDORS = {"model.reported"}


@pytest.fixture
def moved_site(model_server, tmp_path):
    require("git")
    if not can_move():
        unavailable("bubblewrap is not installed, or cannot make a namespace")
    with closing(MovedSite(model_server, tmp_path.resolve())) as site:
        yield site


def events_in(export):
    sessions = defaultdict(list)
    for line in map(json.loads, export.splitlines()):
        if line["kind"] == "session":
            events = sessions[line["session_id"]]
        elif line["kind"] == "event":
            events.append(line)
    return sessions


def cut_to(old, new):
    """`new`, without the fields that have been added since."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: cut_to(old[key], new[key]) for key in old.keys() & new.keys()}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(cut_to, old, new))
    return new


def assert_sent(request, *texts):
    """In this order."""
    rest = request.raw.decode()
    for text in texts:
        assert text in rest
        rest = rest.partition(text)[2]


def test_the_newest_set_has_the_present_formats():
    newest = sample_sets()[-1]
    export = (newest / "export.jsonl").read_text()
    assert json.loads(export.partition("\n")[0])["version"] == export_format.VERSION
    stored = {(event["type"], event["version"]) for events in events_in(export).values() for event in events}
    assert stored == {(name, EVENT_TYPES[name].version) for name in EVENT_TYPES.keys() - _ONLY_FROM_VENDORS}
    snapshots = re.search(r"(?s)snapshots\.db\n.*?user_version = (\d+)", (newest / "files.txt").read_text())
    assert int(snapshots[1]) == vault.FORMAT_VERSION


@each_set
def test_no_field_of_an_event_is_lost(samples):
    """A renamed field that has a default would still decode."""
    for events in events_in((samples / "export.jsonl").read_text()).values():
        for stored in events:
            event = decode_event(stored["type"], stored["version"], json.dumps(stored["data"]).encode())
            if stored["version"] == event.version:
                assert cut_to(stored["data"], json.loads(msgspec.json.encode(event))) == stored["data"]


@each_set
def test_an_export_is_imported_whole_and_its_sessions_go_on(site, samples):
    # An import lets no approval stand.
    stored = events_in((samples / "export.jsonl").read_text().replace('"scope":"session"', '"scope":"once"'))
    assert (done := site.agentd("import", str(samples / "export.jsonl"))).returncode == 0, done
    again = events_in(site.agentd("export", "--all").stdout)
    for session_id, events in stored.items():
        assert cut_to(events, again[session_id][: len(events)]) == events

    site.serve()
    assert [site.client.wait(turn)["status"] for turn in ("parent", "parked")] == ["completed", "cancelled"]
    histories = {
        "long": ("The summary.", "Meanwhile.", "Shorter.", "Short.", "Half", "Resumed."),
        "fork": ("Begin.", "Tidy up", "Check it.", "The plan.", "The child's answer.", "Delegated."),
        "picture": ("What colour?", "iVBORw0KGg", "colour"),
    }
    for session_id, texts in histories.items():
        site.server.add("Done.")
        model = MODELS["anthropic" if session_id == "picture" else "openai-chat"]
        assert site.client.run("More.", site.cwd, session_id=session_id, model=model)["text"] == "Done."
        assert_sent(site.server.requests[-1], *texts, "More.")


@each_set
def test_a_home_and_its_workspaces_open_whole(moved_site, samples):
    """One test, since its daemon cannot be a fork and so is slow to start."""
    site = moved_site
    unpack((samples / "files.txt").read_text(), site.folder)
    site.server.add("Recovered.")
    wire = stories.serve_home(site)
    interrupted_call_is_answered(site)
    child_goes_on_in_its_worktree(site)
    assert site.client.start(**stories.REPEATED)["replayed"]
    schedules_stand(site)
    files_are_rewound(site)
    project_keeps_its_memory_trust_and_bundle(site)
    for agent in ("scribe", "keeper"):
        agent_keeps_its_state(site, agent)
    agents_repository_goes_on(site)
    execution_is_known_and_its_checkpoint_restored(site, wire)


def interrupted_call_is_answered(site):
    assert site.client.wait("suspended")["text"] == "Recovered."
    assert "so far" in site.server.requests[-1].tool_results[-1]
    assert (site.folder / "other/effects").read_text() == "ran\n"
    assert not (site.folder / "other/planted/AGENTS.md").exists()


def child_goes_on_in_its_worktree(site):
    site.server.add("Helped.", "Delegated.")
    [approval] = site.client.approvals()["approvals"]
    site.client.decide(approval["approval_id"], "allow")
    assert site.client.wait("parent")["text"] == "Delegated."
    [branch] = re.findall(r"git merge (\S+),", site.server.requests[-1].tool_results[-1])
    assert stories.git(site.cwd, "diff", "--name-only", "main", branch).split() == ["granted.txt", "trusted"]
    assert stories.git(site.cwd, "show", f"{branch}:granted.txt") == "north"


def schedules_stand(site):
    own, nightly = sorted(site.client.call("schedule/list")["schedules"], key=lambda one: one["name"])
    assert (own["state"], own["next_at"][:16]) == ("active", stories.FAR_AHEAD)
    assert (nightly["when"]["cron"], nightly["when"]["timezone"]) == ("30 2 * * *", "Europe/Berlin")
    assert (nightly["state"], nightly["request"]["limits"]["max_steps"]) == ("paused", 7)
    for schedule, prompt in (own, "Look again."), (nightly, "Report."):
        site.server.add({"text": "Fired.", "expect": prompt})
        turn = site.client.call("schedule/run", name=schedule["name"])["last_turn"]
        assert (turn["session_id"], site.client.wait(turn["turn_id"])["text"]) == ("plain", "Fired.")


def files_are_rewound(site):
    shown = site.client.call("rewind/preview", id="plain")
    done = site.client.call("rewind/apply", id=shown["id"], digest=shown["digest"], conversation=False)
    assert (done["changed"], (site.cwd / "link").read_text()) == (3, "before\n")
    assert not (site.cwd / "new.txt").exists()


def project_keeps_its_memory_trust_and_bundle(site):
    assert notes(site, session_id="plain") == ["The project's note."]
    fact = call("memory", action="read", name="fact")
    site.server.add(calls(fact, call("load_skill", name="kit:fold")), bash("touch trusted"), "Done.")
    assert site.client.run("Go.", PROJECT, approver="block")["status"] == "completed"
    assert_sent(site.server.requests[-1], "From the bundle.", "The project's fact.", "Fold it twice.")


def agent_keeps_its_state(site, agent):
    place = {"agent": agent, "cwd": f"{TOP}/team"}
    assert notes(site, **place) == [f"The {agent}'s note."]
    assert f"The {agent}'s fact." in site.client.call("agent/read_memory", **place)["text"]
    site.server.add("Done.")
    result = site.client.run("More.", **place)
    assert (result["session_id"], result["text"]) == (site.client.turn(agent)["session_id"], "Done.")
    assert_sent(site.server.requests[-1], "Remember.", f"The {agent}'s answer.", "More.")
    # Which would say that session.jsonl was taken for an edited one.
    assert "history.cleared" not in [e["type"] for e in site.client.events(result["session_id"])["events"]]


def agents_repository_goes_on(site):
    folder, place = site.folder / "team/scribe", {"agent": "scribe", "cwd": f"{TOP}/team"}
    site.client.call("workspace/inspect", **place)  # which waits for the commits
    log = stories.git(folder, "log", "--format=%H").split()
    assert stories.git(folder, "diff", "--numstat", log[2], log[0]) == "2\t0\tsession.jsonl"
    assert "The scribe's answer." in json.dumps(site.client.call("workspace/trace", commit=log[2], **place))


def execution_is_known_and_its_checkpoint_restored(site, wire):
    assert "The execution's answer." in json.dumps(wire.finish("execution")["output"])
    assert wire.restore("next", json.loads((site.folder / "checkpoint.json").read_text())).status == 200
    site.server.add("Done.")
    assert wire.run("next")["status"] == "SUCCEEDED"
    assert_sent(site.server.requests[-1], "hello", "The execution's answer.", "hello")


def notes(site, **owner):
    entries = site.client.call("scratchpad/list", **owner)["entries"]
    pieces = [site.client.call("scratchpad/read", entry_id=entry["id"], **owner) for entry in entries]
    return [base64.b64decode(piece["data"]).decode() for piece in pieces]
