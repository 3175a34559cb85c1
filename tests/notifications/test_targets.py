"""The config, the signature, the command, and what a message may hold."""

import json
import re

import pytest
from pydantic import ValidationError

from adapters.notifications.command import Command
from adapters.notifications.webhook import Webhook, signature
from agentd.api import Settings
from agentd.container.notifications import check_notifications
from ports.errors import UsageError
from tests.support.scripts import bash, calls, write
from tests.support.waiting import is_running, until, written

KEY, SECRET = bytes(range(32)), "whsec_AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8="
URL = "http://127.0.0.1/hook"
HOSTILE = "` <!channel> @here\n<http://127.0.0.1/x|click> [a](www.x) $(touch pwned) \u202e"


def test_the_signature_is_the_one_that_the_standardwebhooks_library_makes():
    assert (
        signature(KEY, "msg_1", 1700000000, '{"text":"café"}'.encode())
        == "v1,xNRuWdSKGTepJs1pIDKtYn4aYhkOumFEhqQv9zEVDmE="
    )


async def test_a_webhook_is_signed_with_a_credential(rig, receiver, tmp_path, monkeypatch):
    (tmp_path / "keys").mkdir()
    (tmp_path / "keys/HOOK_SECRET").write_text(f"{SECRET}\r\n")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path / "keys"))
    await rig.run("ok", config=receiver.config(secret_env="HOOK_SECRET"))
    [post] = receiver.posts
    signed = signature(KEY, post.json["id"], int(post.headers["webhook-timestamp"]), post.body)
    assert post.headers["webhook-signature"] == signed


async def test_a_webhook_times_out(receiver):
    receiver.answer = lambda post: None
    assert (await Webhook(receiver.url, None, 0.05).send("id", b"{}", 0)).reason == "no answer within 0.05 s"


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        ({}, "exactly one of"),
        ({"url": URL, "command": ["true"]}, "exactly one of"),
        ({"url": URL, "on": ["done"]}, "'completed'"),
        ({"url": URL, "env": ["A"]}, "env is for a command"),
        ({"url": "file:///hunter2"}, "url must be an http"),
        ({"url_env": "BAD"}, "BAD must be an http"),
        ({"url_env": f"{URL}/hunter2"}, "name of a variable"),
        ({"url": URL, "secret_env": "whsec_hunter2"}, "name of a variable"),
        ({"url": URL, "secret_env": "BAD"}, "openssl rand"),
        ({"url_env": "SHARED"}, "out of sandbox.env"),
        ({"command": ["./notify"]}, "absolute path"),
        ({"name": "twice", "url": URL}, "two tables"),
    ],
)
def test_a_bad_table_is_refused_without_quoting_a_secret(table, problem):
    tables = [{"name": "twice", "command": ["true"]}, {"name": "ops", **table}]
    with pytest.raises((UsageError, ValidationError), match=problem) as refusal:
        check_notifications(Settings(notifications=tables, sandbox={"env": ["SHARED"]}), {"BAD": "hunter2"})
    assert "hunter2" not in str(refusal.value)


async def test_a_missing_secret_stops_a_daemon_but_only_postpones_for_a_run(rig, receiver, monkeypatch):
    config = receiver.config(secret_env="HOOK_SECRET")
    with pytest.raises(UsageError, match="HOOK_SECRET is not set"):
        await rig.run(config=config)
    await rig.run("kept", config=config, as_daemon=False)
    assert receiver.posts == []
    monkeypatch.setenv("HOOK_SECRET", SECRET)
    async with rig.open(config=config):
        await receiver.got(1)
    assert receiver.texts() == ["kept"]


async def test_a_command_gets_the_message_on_stdin_and_a_clean_environment(rig, tmp_path, monkeypatch):
    monkeypatch.setenv("PAGER_TOKEN", "granted")
    argv = ["sh", "-c", 'cd "$0" && cat > message && env > variables', str(tmp_path)]
    config = {"notifications": [{"name": "ops", "command": argv, "env": ["PAGER_TOKEN"]}]}
    await rig.run(HOSTILE, config=config, as_daemon=False)
    assert json.loads((tmp_path / "message").read_text())["data"]["text"] == HOSTILE
    names = set(re.findall(r"(?m)^\w+", (tmp_path / "variables").read_text()))
    assert names - {"PWD", "OLDPWD", "SHLVL", "_"} == {"PATH", "HOME", "LANG", "PAGER_TOKEN"}


async def test_a_commands_failure_is_told_without_its_secrets():
    failing = Command(["sh", "-c", 'echo "bad $TOKEN" >&2; exit 7'], {"NAME": "hunt", "TOKEN": "hunter2"}, 10)
    assert (await failing.send("id", b"{}", 0)).reason == "exit code 7: bad $TOKEN"
    assert "still running" in (await Command(["sleep", "60"], {}, 0.05).send("id", b"{}", 0)).reason


@pytest.mark.parametrize("reply", [HOSTILE, bash(HOSTILE)])
async def test_model_text_cannot_ping_link_or_leave_its_quotes(rig, receiver, reply):
    request = {"mode": "standard", "approver": "park", "session_id": "s"}
    await rig.run(reply, config=receiver.config(text_only=True), request=request)
    [(key, text)] = receiver.posts[0].json.items()
    assert key == "text"
    assert "channel" in text
    assert not re.search(r"[<>\u202e]|@\w|://|www\.", text)
    assert not re.search("channel|here|click|pwned", re.sub(r"`[^`\n]*`", "", text))


async def test_a_message_is_bounded_and_says_what_is_cut(rig, receiver):
    reply = calls(*(write(f"file{n}", "x\n" * 10_000) for n in range(12)), text="y" * 50_000)
    await rig.run(reply, config=receiver.config(), request={"mode": "standard", "approver": "park"})
    [post] = receiver.posts
    data = post.json["data"]
    assert len(post.body) < 150_000
    assert (len(data["approvals"]), data["approvals_waiting"]) == (10, 12)
    assert (data["approvals"][0]["truncated"], data["approvals"][0]["arguments"]["path"]) == (True, "file0")
    assert "only a part" in post.json["text"]
    assert "and 9 more" in post.json["text"]


def test_after_kill_9_the_command_is_dead_and_the_message_is_sent_again(site):
    script = 'cd "$0"; cat >> messages; [ -e pid ] || { echo $$ > pid; exec sleep 600; }'
    site.configure(
        notifications=[{"name": "ops", "command": ["sh", "-c", script, str(site.folder)], "timeout": 3}]
    )
    site.server.add("ok")
    daemon = site.serve()
    site.client.run("Go.", cwd=str(site.cwd))
    pid = until(lambda: written(site.folder / "pid"))
    daemon.kill()
    daemon.wait()
    until(lambda: not is_running(pid))
    site.serve()
    until(lambda: (written(site.folder / "messages") or "").count("\n"))
    first, second = written(site.folder / "messages").split("\n")
    assert json.loads(first)["id"] == json.loads(second)["id"]
