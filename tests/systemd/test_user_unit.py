"""What `agentd service install --user` wrote, under an ordinary user's real manager."""

import pytest

from agentd.settings import LimitSettings
from agentd.systemd.quoting import command_line
from tests.support.scripts import KEY, bash
from tests.support.site import finished
from tests.support.waiting import until
from tests.systemd.deployment import Deployment
from tests.systemd.manager import AGENTD, HOME, Manager

pytestmark = [pytest.mark.systemd, pytest.mark.timeout(300)]


@pytest.fixture
def manager(tmp_path):
    with Manager(tmp_path) as manager:
        yield manager


@pytest.fixture
def deployed(manager, model_server):
    return Deployment(manager, model_server)


def test_the_first_client_starts_it_and_a_key_reaches_only_the_model(deployed, manager):
    assert manager.show("ActiveState") == "inactive"
    assert manager.show("UnitFileState") == manager.show("UnitFileState", "agentd.socket") == "enabled"
    keys = f"{deployed.keys} $XDG_RUNTIME_DIR/credentials /run/user/*/credentials"
    told = deployed.command(f"env; grep -rsh dummy- {keys}; touch ~/outside inside; cat /proc/1/comm")
    assert KEY not in told
    assert "bwrap" in told
    assert [manager.exists(path) for path in (f"{HOME}/outside", f"{deployed.cwd}/inside")] == [False, True]
    assert KEY in deployed.server.requests[-1].headers.values()
    assert KEY not in manager.run("cat", f"/proc/{manager.show('MainPID')}/environ", root=True)

    priority, message = deployed.logged("listening")
    assert priority == 6
    assert message.startswith("listening socket=/run/user/")
    assert "timestamp" not in message

    deployed.configure(sandbox={"kind": "landlock"})
    manager.systemctl("restart", "agentd")
    assert "Permission denied" in deployed.command("touch ~/outside; chmod +x inside && echo changed")
    assert deployed.server.requests[-1].tool_results[-1].endswith("changed")


def test_every_shell_finds_the_same_socket_and_journal(deployed, manager):
    deployed.server.add("Hello.")
    assert deployed.agentd("run", "--session", "shared", "Hi.").returncode == 0
    manager.run("env", "-u", "XDG_RUNTIME_DIR", AGENTD, "status")
    manager.run(AGENTD, "service", "uninstall", "--user")
    assert manager.show("ActiveState") == "inactive"
    assert manager.run("find", manager.units, "-name", "agentd*") == ""
    assert deployed.agentd("status").returncode != 0
    assert "shared" in deployed.agentd("sessions").stdout


def test_the_shells_own_places_survive_quoting(manager, model_server):
    odd = f'{HOME}/it\'s "100%" $HOME\\é'
    env = {"AGENTD_HOME": f"{odd}/state", "AGENTD_CONFIG": f"{odd}/config.toml"}
    deployed = Deployment(manager, model_server, env | {"AGENTD_SOCKET": f"{HOME}/100% $HOME/a.sock"})
    manager.run("ln", "-s", AGENTD, f"{odd}/agentd")
    manager.drop_in("ExecStart=", "ExecStart=" + command_line([f"{odd}/agentd", "serve"]))
    assert deployed.command("echo found") == "found"
    assert manager.exists(f"{odd}/state/journal.db")
    assert manager.show("ActiveState") == "active"


def test_a_reload_takes_a_good_config_and_refuses_a_bad_one(deployed, manager):
    manager.systemctl("start", "agentd")
    pid = manager.show("MainPID")
    deployed.configure(model="claude/claude-opus-5-5")
    manager.systemctl("reload", "agentd")
    deployed.logged("reloaded")
    deployed.configure(limits={"max_stepz": 1})
    manager.systemctl("reload", "agentd")
    priority, message = deployed.logged("reload failed")
    assert priority == 3
    assert "max_stepz" in message
    until(lambda: "reload failed" in manager.show("StatusText") and manager.show("SubState") == "running")
    deployed.command("true")
    assert (deployed.server.requests[-1].model, manager.show("MainPID")) == ("claude-opus-5-5", pid)


def test_a_bad_config_at_the_start_is_not_retried(deployed, manager):
    deployed.configure(limits={"max_stepz": 1})
    assert manager.systemctl("start", "agentd", check=False).returncode != 0
    assert [manager.show(name) for name in ("SubState", "ExecMainStatus")] == ["failed", "2"]
    assert deployed.logged("max_stepz")[0] == 3


def test_a_client_that_meets_a_bad_config_is_told_and_the_next_one_starts_it(deployed, manager):
    deployed.configure(limits={"max_stepz": 1})
    refused = deployed.agentd("run", "Go.")
    assert (refused.returncode, "max_stepz" in refused.stderr) == (2, True)
    until(lambda: manager.show("SubState") == "failed")
    assert len([message for _, message in manager.journal() if "max_stepz" in message]) == 1
    deployed.configure()
    assert deployed.command("echo mended") == "mended"


def test_a_turn_finishes_across_a_restart_under_a_waiting_client(deployed, manager):
    command = "echo once >> effects; until [ -e go ]; do sleep 0.05; done; echo finished"
    deployed.server.add(bash(command), {"expect": "finished", "text": "Done."})
    run = deployed.spawn("run", "--mode", "auto", "Go.")
    until(lambda: manager.exists(f"{deployed.cwd}/effects"))
    until(lambda: "1 running" in manager.show("StatusText"))
    pid = manager.show("MainPID")
    manager.systemctl("restart", "--no-block", "agentd")
    deployed.logged("suspending turns")
    manager.run("touch", f"{deployed.cwd}/go")
    ended = finished(run)
    assert (ended.returncode, ended.stdout) == (0, "Done.\n"), ended.stderr
    assert manager.run("cat", f"{deployed.cwd}/effects") == "once\n"
    assert manager.show("MainPID") not in ("0", pid)
    deployed.logged("resumed=1")
    assert not [message for _, message in manager.journal() if "interrupting" in message]


def test_the_watchdog_replaces_a_daemon_that_is_stuck(deployed, manager):
    manager.drop_in("WatchdogSec=5")
    manager.systemctl("start", "agentd")
    fed = set()
    until(lambda: fed.add(manager.show("WatchdogTimestampMonotonic")) or len(fed) > 2)
    pid = deployed.signal("STOP")
    assert deployed.command("echo served") == "served"
    assert manager.show("MainPID") != pid
    deployed.logged("Fatal Python error: Aborted")
    deployed.logged("most recent call first")


def test_systemd_outlasts_a_turn_that_keeps_crashing_the_daemon(deployed, manager):
    crashes = LimitSettings().max_crashes
    deployed.server.add({"text": "Never.", "hold": True, "repeat": crashes})
    run = deployed.spawn("run", "--output", "json", "Go.")
    for count in range(1, crashes + 1):
        deployed.server.wait_for_requests(count, timeout=60)
        deployed.until_replaced(deployed.signal("KILL"))
    assert finished(run).result["status"] == "failed"
    assert deployed.command("echo well") == "well"


def test_it_does_not_take_the_socket_from_a_daemon_in_the_foreground(manager):
    daemon = manager.spawn(AGENTD, "serve")
    until(lambda: '"listening"' in daemon.stderr.readline())
    refused = manager.attempt(AGENTD, "service", "install", "--user")
    assert refused.returncode == 2
    assert "stop it first" in refused.stderr
    assert not manager.exists(f"{manager.units}/agentd.socket")
