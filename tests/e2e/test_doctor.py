"""`agentd doctor`, on installations that are sound and on ones that are not."""

import json
import re
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import anyio
import pytest

from agentd import __version__
from agentd.doctor.journal import check_journal
from agentd.doctor.sandbox import check_sandbox
from agentd.doctor.socket import Daemon, check_socket
from agentd.places import socket_address
from agentd.settings import Settings
from ports.sandbox import SandboxStatus
from tests.support.scripts import KEY, MODELS
from tests.support.waiting import PATIENCE

CHECKS = ["config", "keys", "model", "sandbox", "socket", "journal"]
NO_CLIS = "/nonexistent"  # the doctor would run any that this machine has


class Report:
    def __init__(self, site, *flags, **env):
        env = {"PATH": NO_CLIS, **env}
        run = site.agentd("doctor", "--output", "json", "--timeout", str(PATIENCE - 10), *flags, env=env)
        self.text, self.checks, self.ok = run.stdout + run.stderr, run.result["checks"], run.result["ok"]
        assert KEY not in self.text
        assert list(dict.fromkeys(found["check"] for found in self.checks)) == CHECKS
        assert all(bool(found["fix"]) == (found["status"] in ("warn", "fail")) for found in self.checks)
        assert run.returncode == (not self.ok) == any(found["status"] == "fail" for found in self.checks)

    def statuses(self, check):
        return [found["status"] for found in self.checks if found["check"] == check]


@contextmanager
def bound(path):
    with socket.socket(socket.AF_UNIX) as listener:
        with socket_address(str(path)) as address:
            listener.bind(address)
        path.chmod(0o600)
        yield listener


def told(findings):
    return "\n".join(f"{finding.status}: {finding.detail}" for finding in findings)


def test_a_sound_installation_has_each_model_asked_once_and_is_left_as_it_was(site):
    first, second, third = MODELS["openai-chat"], "chat/spare", MODELS["openai-responses"]
    site.configure(fallback_models=[second, first], judge={"model": third})
    site.server.add({"text": "ok", "repeat": 3})
    before = sorted(site.folder.rglob("*"))
    report = Report(site)
    assert (report.ok, report.statuses("model"), len(site.server.requests)) == (True, ["ok"] * 3, 3)
    assert (report.statuses("sandbox"), "unconfined" in report.text) == (["warn"], True)
    offline = site.agentd("doctor", "--offline", env={"PATH": NO_CLIS})
    assert (offline.returncode, len(site.server.requests)) == (0, 3)
    assert f"skipped  model    {second}: no request" in offline.stdout
    assert sorted(site.folder.rglob("*")) == before


def test_each_kind_of_model_error_has_its_fix(site):
    site.server.add(
        {"error": {"status": 401, "message": f"{KEY} is wrong"}},
        {"error": {"status": 404, "code": "model_not_found"}},
        {"error": {"status": 429}},
        {"fault": "quota"},
    )
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        down = {"api": "openai-chat", "base_url": f"http://127.0.0.1:{closed.getsockname()[1]}/v1"}
        site.configure(
            fallback_models=["chat/b", "chat/c", "chat/d", "down/e", "chta/f"], providers={"down": down}
        )
        report = Report(site)
    for kind, status, fix in [
        ("(auth)", "fail", "valid key"),
        ("(model_not_found)", "fail", "list of models"),
        ("(rate_limit)", "warn", "Try again"),
        ("(quota)", "fail", "credit"),
        ("(unavailable)", "fail", "server is up"),
        ("did you mean 'chat'", "fail", "chta/f"),
    ]:
        [found] = [found for found in report.checks if kind in found["detail"]]
        assert (found["status"], fix in found["fix"]) == (status, True)


def test_a_silent_model_and_a_silent_daemon_are_not_waited_for(site):
    site.server.add({"fault": "stall"})
    with bound(site.socket) as listener:
        listener.listen()
        report = Report(site, "--timeout", "0.5")
    assert "no reply within 0.5 s" in report.text
    assert "nothing answered within 0.5 s" in report.text
    assert [report.statuses(check) for check in ("model", "socket", "journal")] == [
        ["fail"],
        ["fail"],
        ["ok"],
    ]


def test_keys_are_looked_for_in_variables_and_credentials_and_never_shown(site):
    pasted = {
        "api": "openai-chat",
        "base_url": site.server.base_url("openai-chat"),
        "api_key_env": "gsk_s3cret",
    }
    site.configure(fallback_models=["pasted/a"], providers={"pasted": pasted})
    report = Report(site, TEST_KEY="")
    assert (report.statuses("keys"), report.statuses("model")) == (["fail"] * 2, ["skipped"] * 2)
    assert ("Export TEST_KEY" in report.text, "s3cret" in report.text) == (True, False)
    site.configure()
    assert "line break" in Report(site, TEST_KEY=f"{KEY}\nmore").text
    (site.cwd / "TEST_KEY").write_text(KEY)
    site.server.add("ok")
    report = Report(site, TEST_KEY="", CREDENTIALS_DIRECTORY=str(site.cwd))
    assert (report.statuses("model"), "a systemd credential" in report.text) == (["ok"], True)


@pytest.mark.parametrize(
    ("config", "complaint", "keys"),
    [
        ({"limits": {"max_stepz": 1}}, "max_steps", "skipped"),
        ({"policy": {"allow": ["bsah(ls)"]}}, "bsah", "ok"),
        ({"providers": {"local": {"api": "gemini"}}}, "base_url", "skipped"),
    ],
)
def test_a_bad_config_stops_only_what_depends_on_it(site, config, complaint, keys):
    site.configure(**config)
    report = Report(site, "--offline")
    assert (report.statuses("config"), complaint in report.checks[0]["detail"]) == (["fail"], True)
    assert [report.statuses(check) for check in ("keys", "socket", "journal")] == [[keys], ["ok"], ["ok"]]


def test_a_repositorys_settings_are_checked(site):
    (site.cwd / ".agentd").mkdir()
    for text, status in (('[policy]\nallow = ["bash(make)"]', "warn"), ("[polcy]", "fail")):
        (site.cwd / ".agentd/config.toml").write_text(text)
        report = Report(site, "--offline")
        assert (report.statuses("config"), ".agentd/config.toml" in report.text) == (["ok", status], True)


def test_a_shell_without_the_daemons_key_or_config_is_not_failed(site):
    daemon = site.serve()
    keyless = Report(site, TEST_KEY="")
    assert (keyless.ok, keyless.statuses("keys"), keyless.statuses("journal")) == (True, ["skipped"], ["ok"])
    assert f"Turns use its config ({site.config})" in keyless.text
    (other := site.folder / "other.toml").write_text("modle = 1")
    apart = Report(site, AGENTD_CONFIG=str(other), AGENTD_HOME=str(site.folder / "other"))
    assert (apart.ok, apart.statuses("config"), apart.statuses("socket")) == (True, ["warn"], ["ok", "warn"])
    assert apart.statuses("journal") == ["ok", "skipped"]
    assert "none answered" in told(check_journal(site.home, None))
    daemon.kill()
    daemon.wait()
    assert "is stale" in told(check_socket(str(site.socket), PATIENCE)[0])


def test_what_is_wrong_with_a_sockets_path(tmp_path):
    (tmp_path / "file").touch()
    for name, expected in {
        "file": "fail: .* not a socket",
        "file/agentd.sock": "warn: .* cannot create",
        "x" * 120: "fail: .* too long",
        f"{'x' * 120}/agentd.sock": "warn: .* too long for systemd",
    }.items():
        findings, daemon = check_socket(str(tmp_path / name), PATIENCE)
        assert (bool(re.match(expected, told(findings))), daemon) == (True, None), findings
    with bound(path := tmp_path / "open.sock"):
        path.chmod(0o666)
        assert "every user can connect" in told(check_socket(str(path), PATIENCE)[0])


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ({"result": {"version": "0.0.0", "protocol": 1}}, "warn: the daemon is version 0.0.0"),
        ({"result": {"version": __version__, "protocol": 99}}, "fail: the daemon is version"),
        (
            {"error": {"code": 1, "message": "no", "data": {"kind": "forbidden", "retryable": False}}},
            "refused",
        ),
        ({"result": "pong"}, "is not agentd"),
        (None, "hangs up"),
    ],
)
def test_what_is_wrong_with_what_answers(tmp_path, answer, expected):
    with bound(path := tmp_path / "s") as listener, ThreadPoolExecutor() as pool:
        listener.listen()
        checking = pool.submit(check_socket, str(path), PATIENCE)
        with listener.accept()[0] as client:
            client.recv(4096)
            client.sendall(json.dumps({"id": 1, **answer}).encode() + b"\n" if answer else b"")
        assert expected in told(checking.result()[0])


@pytest.mark.parametrize(("mode", "status"), [("standard", "warn"), ("auto", "fail")])
def test_a_fallback_sandbox_fails_only_where_mode_auto_is_the_default(mode, status):
    sandbox = SandboxStatus("landlock", problem_in_auto="Install it.", gaps=("A gap.",))
    findings = anyio.run(check_sandbox, Settings(policy={"mode": mode}), Daemon("0", 1, sandbox=sandbox))
    assert ("A gap." in findings[0].detail, findings[1].status, findings[1].fix) == (
        True,
        status,
        "Install it.",
    )


def test_a_sandbox_whose_trial_fails_is_a_failure(site):
    site.configure(sandbox={"kind": "bubblewrap"})
    report = Report(site, "--offline", PATH=str(site.folder / "nothing"))
    assert (report.statuses("sandbox"), "bubblewrap" in report.text) == (["fail"], True)


def test_a_journal_that_is_newer_or_damaged_or_cannot_be_made(site):
    site.agentd("sessions")
    assert "ok: " in told(check_journal(site.home, None))
    with closing(sqlite3.connect(site.home / "journal.db")) as db:
        db.execute("PRAGMA user_version = 999")
    assert "format 999, from a newer agentd" in told(check_journal(site.home, None))
    (site.home / "journal.db").write_text("Not a database. " * 100)
    [damaged] = check_journal(site.home, None)
    assert (damaged.status, "agentd backup" in damaged.fix) == ("fail", True)
    assert "fail: this user cannot create" in told(check_journal(site.config / "state", None))


def test_a_broken_agent_folder_of_the_operators_is_named(site):
    top = site.folder / "agents"
    for name in ("sound", "broken"):
        (top / name).mkdir(parents=True)
        (top / name / "AGENTS.md").write_text("Be brief.")
    (top / "broken/runtime.json").write_text("{not json")
    site.configure(agent_folders=[str(top), str(site.folder / "absent")])
    run = site.agentd("doctor", "--offline", "--output", "json", env={"PATH": NO_CLIS})
    found = {one["status"]: one["detail"] for one in run.result["checks"] if one["check"] == "agents"}
    assert (run.returncode, found["ok"]) == (1, "these can run: sound")
    assert re.match("broken: .*runtime.json", found["fail"])
    assert "absent is not a directory" in found["warn"]


def test_what_an_mcp_server_and_a_notification_target_lack_is_named(site):
    site.configure(
        mcp={"servers": {"files": {"command": "no-such-server"}}},
        notifications=[{"name": "chat", "url_env": "UNSET_URL"}],
    )
    run = site.agentd("doctor", "--offline", env={"PATH": NO_CLIS})
    assert run.returncode == 1
    assert "fail     mcp      files: there is no executable no-such-server" in run.stdout
    assert "warn     config   notifications.chat: UNSET_URL is not set" in run.stdout
