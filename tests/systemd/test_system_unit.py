"""The system unit, as its own user and with all its hardening. Root's user manager stands in for PID 1."""

import pytest

from tests.sandbox.support import python
from tests.support.scripts import KEY, bash
from tests.systemd.deployment import Deployment
from tests.systemd.manager import AGENTD, HOME, USER, Manager

pytestmark = [pytest.mark.systemd, pytest.mark.timeout(300)]

_WHAT_TOOLCHAINS_DO = """
import mmap, multiprocessing, os, socket, tempfile
os.mkdir("made"); os.chmod("made", 0o2775); os.nice(1)
mmap.mmap(-1, 4096, prot=mmap.PROT_WRITE | mmap.PROT_EXEC)
multiprocessing.Lock()
server = socket.socket(socket.AF_UNIX); server.bind(tempfile.mkdtemp() + "/s"); server.listen()
socket.socket(socket.AF_UNIX).connect(server.getsockname())
print("worked" if open("/proc/cpuinfo").read() else "blind")
"""
_ASK_THE_PROXY = """
import os, socket, urllib.parse
proxy = urllib.parse.urlsplit(os.environ["HTTPS_PROXY"])
connection = socket.create_connection((proxy.hostname, proxy.port))
connection.sendall(b"CONNECT unlisted.invalid:443 HTTP/1.1\\r\\n\\r\\n")
print(connection.recv(100).decode())
"""


@pytest.fixture
def manager(tmp_path):
    with Manager(tmp_path, system=True) as manager:
        yield manager


@pytest.mark.parametrize("kind", ["bubblewrap", "landlock"])
def test_the_sandbox_works_under_the_hardening(manager, model_server, kind):
    deployed = Deployment(manager, model_server, sandbox={"kind": kind})
    assert deployed.command(f"id -un; {python(_WHAT_TOOLCHAINS_DO)}") == "agentd\nworked"
    assert KEY in model_server.requests[-1].headers.values()
    assert KEY not in deployed.command("env; grep -rsh dummy- /run/credentials /etc/agentd")
    manager.run("touch", f"{deployed.cwd}/made/by-a-client")

    deployed.configure(sandbox={"kind": kind, "network": ["listed.invalid"]})
    manager.systemctl("reload", "agentd")
    deployed.logged("reloaded")
    assert deployed.command(python(_ASK_THE_PROXY)).startswith("HTTP/1.1 403")


def test_the_unit_confines_even_commands_that_have_no_sandbox(manager, model_server):
    deployed = Deployment(manager, model_server, sandbox={"kind": "off"})
    manager.run("install", "-d", "-m777", "/srv/other", root=True)
    manager.run("chmod", "755", HOME)
    told = deployed.command(
        f"touch /srv/other/x; ls {HOME}; grep -E '^(CapBnd|NoNewPrivs)' /proc/self/status"
    )
    assert "Read-only file system" in told
    assert "No such file" in told
    assert "CapBnd:\t0000000000000000\nNoNewPrivs:\t1" in told
    assert manager.run("stat", "-c", "%U %a", "/var/lib/agentd", root=True) == "agentd 700\n"
    assert manager.exists("/var/lib/agentd/journal.db")


def test_only_the_group_is_let_in_and_each_member_is_known_by_name(manager, model_server):
    deployed = Deployment(manager, model_server, clients={"approving_users": [USER]})
    model_server.add(bash("touch approved"), "Done.")
    parked = deployed.agentd("run", "--approver", "park", "--turn-id", "t", "Go.")
    assert parked.returncode == 5, parked.stderr
    [approval] = deployed.agentd("approvals", "--output", "json").result["approvals"]
    assert deployed.agentd("approve", approval["approval_id"]).returncode == 0
    assert deployed.agentd("wait", "t").returncode == 0
    assert manager.exists(f"{deployed.cwd}/approved")

    manager.run("gpasswd", "--delete", USER, "agentd", root=True)
    assert "Permission denied" in manager.attempt(AGENTD, "status", env=deployed.env).stderr


def test_a_workspace_in_a_home_directory_needs_a_drop_in(manager, model_server):
    deployed = Deployment(manager, model_server)
    deployed.cwd = f"{HOME}/project"
    manager.run("install", "-d", "-m2770", "-o", USER, "-g", "agentd", deployed.cwd, root=True)
    refused = deployed.agentd("run", "Go.")
    assert refused.returncode == 2
    assert "not a directory that agentd can reach" in refused.stderr
    manager.drop_in(f"BindPaths={deployed.cwd}")
    manager.systemctl("restart", "agentd")
    deployed.command("touch made")
    assert manager.exists(f"{deployed.cwd}/made")
