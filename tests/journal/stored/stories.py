"""What users do before each sample is taken. Each story returns its daemon, for the maker to kill."""

import base64
import io
import json
import os
import signal
import subprocess

from PIL import Image

from tests.http import support as http
from tests.journal.stored.place import PROJECT, TOP
from tests.support.scripts import MODELS, bash, call, calls, write
from tests.support.waiting import until, written

# It ends by itself once the maker has removed the folder.
LONG_COMMAND = "echo so far; echo ran >> effects; while [ -e effects ]; do sleep 0.1; done"
FAR_AHEAD = "2200-01-01T09:00"
# It has every option, since a repeat must find the same fingerprint.
REPEATED = {
    "prompt": "Remember.",
    "cwd": PROJECT,
    "session_id": "plain",
    "turn_id": "plain",
    "model": MODELS["openai-chat"],
    "mode": "auto",
    "approver": "block",
    "limits": {"max_steps": 9, "max_cost": 5, "timeout": 600},
    "env": {"REGION": "north"},
    "attachments": [{"name": "a.txt", "data": base64.b64encode(b"attached").decode()}],
}


def journal(site, postgres=None):
    """A turn in each state. `postgres` is the config's table."""
    client, server = site.client, site.server
    site.configure(limits={"max_concurrent_turns": 1}, journal=postgres or {})
    daemon = site.serve()
    server.add(calls(write("done.txt")), "Finished.")
    client.run("Finish.", PROJECT, session_id="finished", turn_id="finished", mode="auto")

    server.add({"text": "Long.", "hold": True}, "Short.")
    client.start("Explain.", PROJECT, session_id="steered", turn_id="steered")
    server.wait_for_requests(3)
    client.start("Shorter.", PROJECT, session_id="steered", turn_id="steer", delivery="steer")
    server.release()
    client.wait("steered")

    granted = {}
    if postgres:  # what SQLite leaves to files beside it
        client.call("scratchpad/create", session_id="finished", data=_encoded(b"a long note\n"))
        client.call("schedule/add", name="later", prompt="Look again.", cwd=PROJECT, at=FAR_AHEAD)
        granted = {"env": {"REGION": "north"}}
    server.add(bash("echo $REGION > approved.txt") if granted else calls(write("approved.txt")))
    client.run("Write.", PROJECT, session_id="parked", turn_id="parked", approver="park", **granted)

    server.add(bash(LONG_COMMAND))
    client.start("Work.", PROJECT, session_id="suspended", turn_id="suspended", mode="auto")
    until(lambda: written(site.cwd / "effects"))
    client.start("Then this.", PROJECT, session_id="suspended", turn_id="queued")
    until(lambda: len(_stored(site, "suspended", "turn.accepted")) == 2)

    # With the only slot taken, this one stays in its inbox.
    client.start("Later.", PROJECT, session_id="mail", turn_id="mail")
    return daemon


def conversations(site):
    """As many kinds of event as a few sessions can have."""
    client, server = site.client, site.server
    review = "[ ! -e unchecked ] || { rm unchecked; echo Check it.; exit 2; }"
    site.configure(hooks=[{"name": "review", "point": "post_session", "command": review}])
    _put(site.cwd, {"AGENTD_ROOT": "", "unchecked": "", "scribe/AGENTS.md": "Take notes.\n"})
    daemon = site.serve()

    def run(prompt, *replies, session_id="long", **options):
        server.add(*replies)
        return client.run(prompt, PROJECT, session_id=session_id, **options)

    def approve(turn_id, *replies, **options):
        server.add(*replies)
        [approval] = client.approvals()["approvals"]
        client.call("approval/decide", approval_id=approval["approval_id"], decision="allow", **options)
        return client.wait(turn_id)

    def hold(prompt, turn_id, *replies):
        server.add({"text": "Half of it.", "hold": True}, *replies)
        count = len(server.requests)
        client.start(prompt, PROJECT, session_id="long", turn_id=turn_id)
        server.wait_for_requests(count + 1)

    todo = call("todo", todos=[{"content": "Tidy up", "status": "completed"}])
    first = calls(todo, write("a.txt"), reasoning="Think first.")
    run("Begin.", {"error": {"status": 500}}, first, approver="park", turn_id="approved")
    approve("approved", "Too early.", "Begun.", scope="session", message="Fine.")
    run("Plan.", "The plan.", mode="plan", approver="park", turn_id="planned")
    approve("planned", "Carried out.")
    run("Delegate.", _delegate(write=True), bash("touch b.txt"), approver="park", turn_id="parent")
    approve("parent", "The child's answer.", "Delegated.")
    client.call("session/fork", session_id="long", new_session_id="fork")
    run("", {"error": {"status": 400}}, "The summary.", task="compact")

    # The parent and the child ask at once, in either order.
    count, later = len(server.requests), call("agent", tasks=[{"prompt": "Help."}], background=True)
    server.add(calls(later), {"text": "Meanwhile.", "hold": True, "repeat": 2}, "Heard.")
    client.start("Delegate for later.", PROJECT, session_id="long", turn_id="background")
    server.wait_for_requests(count + 3)
    server.release()
    client.wait("background")

    hold("Explain.", "steered", "Short.")
    client.steer("long", "Shorter.")
    client.change_mode("long", "auto")
    server.release()
    client.wait("steered")
    hold("Ramble.", "cancelled")
    client.cancel("cancelled")
    client.wait("cancelled")
    job = call("bash", command="until [ -e go ]; do sleep 0.1; done", background=True)
    run("Start a job.", calls(job, call("bash", command="touch go; sleep 2")), "It has ended.")

    hold("Look.", "resumed")
    site.stop(daemon, signal.SIGTERM)
    server.add("Resumed.")
    daemon = site.serve()
    client.wait("resumed")
    picture = io.BytesIO()
    Image.new("RGB", (2, 2), "red").save(picture, "PNG")
    attached = [{"name": "red.png", "data": _encoded(picture.getvalue())}]
    answer = {"schema": {"type": "object"}, "attachments": attached, "model": MODELS["anthropic"]}
    seen = {"text": '{"colour": "red"}', "reasoning": "It is red."}
    run("What colour?", seen, session_id="picture", tools=False, **answer)

    line = {"role": "user", "parts": [{"text": "From the file. " * 20}]}
    _put(site.cwd, {"scribe/session.jsonl": f"{json.dumps(line)}\ntorn\n"})
    standing = {"session_id": None, "agent": "scribe", "tools": False}
    run("Note this.", "Noted.", **standing)
    run("", task="strip_signatures", **standing)
    _put(site.cwd, {"scribe/session.jsonl": f"{json.dumps(line)}\n" * 2})
    run("Note that.", "Noted.", **standing)
    run("", "The notes so far.", task="compact", **standing)
    run("Wait.", calls(call("ask_user", question="Which?")), approver="park", turn_id="parked")
    return daemon


def home(site):
    """Everything that is kept beside the journal."""
    client, server = site.client, site.server
    start = {
        "hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "echo From the bundle."}]}]}
    }
    runtime = {"endpoint": "${MODEL_URL}", "model": "scribes-own", "apiKey": "${TEST_KEY}"}
    files = {
        "project/a.txt": "before\n",
        "project/.agentd/config.toml": '[policy]\nallow = ["bash(touch trusted)"]\n',
        "team/AGENTD_ROOT": "",
        "team/scribe/AGENTS.md": "Take notes.\n",
        "team/scribe/runtime.json": json.dumps(runtime),  # only a trusted one may use those variables
        "other/AGENTD_ROOT": "",
        "agents/keeper/AGENTS.md": "Keep things.\n",
        "bundle/.claude-plugin/plugin.json": '{"name": "kit"}',
        "bundle/hooks/hooks.json": json.dumps(start),
        "bundle/skills/fold/SKILL.md": "---\nname: fold\ndescription: Folds.\n---\nFold it twice.\n",
    }
    _put(site.folder, files)
    (site.cwd / "link").symlink_to("a.txt")
    for words in ("init -q -b main --template=", "add a.txt", "commit -q -m First"):
        git(site.cwd, *words.split())
    for words in (f"plugin add {TOP}/bundle", "plugin trust kit"):
        assert (done := site.agentd(*words.split())).returncode == 0, done
    wire = serve_home(site)
    server.add("The execution's answer.")
    wire.run("execution")
    (site.folder / "checkpoint.json").write_text(json.dumps(wire.client.checkpoint("execution")))
    for directory in (PROJECT, f"{TOP}/team/scribe"):
        client.call("trust/grant", directory=directory)
    client.call("workspace/init_git", cwd=f"{TOP}/team", agent="scribe")

    def remembering(owner):
        fact = call("memory", action="write", name="fact", content=f"The {owner}'s fact.")
        return fact, call("create_scratchpad", text=f"The {owner}'s note.")

    for agent in ("scribe", "keeper"):
        server.add(calls(*remembering(agent)), f"The {agent}'s answer.")
        client.run("Remember.", f"{TOP}/team", agent=agent, turn_id=agent, mode="auto")
    client.call("workspace/inspect", cwd=f"{TOP}/team")  # which waits for the commits

    own = call("schedule", operation="create", prompt="Look again.", at=FAR_AHEAD)
    change = call("bash", command="echo after > a.txt; rm link; touch new.txt")
    server.add(calls(*remembering("project"), own, change), "Remembered.")
    client.run(**REPEATED)
    timing = {"cron": "30 2 * * *", "timezone": "Europe/Berlin", "limits": {"max_steps": 7}}
    client.call("schedule/add", name="nightly", prompt="Report.", cwd=PROJECT, session_id="plain", **timing)
    client.call("schedule/pause", name="nightly")

    early, late = call("bash", command="touch trusted"), bash("echo $REGION > granted.txt")
    server.add(_delegate(worktree=True), calls(early), late)
    options = {"approver": "park", "env": {"REGION": "north"}}
    client.run("Delegate.", PROJECT, session_id="plain", turn_id="parent", **options)

    server.add(bash(LONG_COMMAND))
    client.start("Work.", f"{TOP}/other", session_id="suspended", turn_id="suspended", mode="auto")
    until(lambda: any(b"so far" in path.read_bytes() for path in site.home.glob("output/*")))
    _put(site.folder, {"other/planted/AGENTS.md": ""})  # as if that command had
    return site.daemon


def serve_home(site):
    """Returns the Runtime Interface."""
    http.configure(site, snapshots={"enabled": True}, policy={"allow": ["schedule"]})
    return http.serve(site)


def git(folder, *words):
    identity = ("-c", "user.name=Ana", "-c", "user.email=ana@example.org")
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.check_output(["git", *identity, *words], cwd=folder, env=env, text=True).strip()


def _delegate(**options):
    return calls(call("agent", tasks=[{"prompt": "Help.", "label": "helper", **options}]))


def _stored(site, session_id, kind):
    return [event for event in site.client.events(session_id)["events"] if event["type"] == kind]


def _encoded(data):
    return base64.b64encode(data).decode()


def _put(top, files):
    for name, text in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text)
