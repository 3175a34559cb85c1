"""`agentd service`, under a temporary root or home, where no manager answers."""

import os
import sys
from pathlib import Path

import pytest

from agentd.cli import main
from agentd.systemd import reach, units
from agentd.systemd.quoting import command_line


@pytest.fixture(autouse=True)
def no_systemctl(monkeypatch, tmp_path, clean_environment):
    monkeypatch.setenv("PATH", str(tmp_path / "nothing"))


@pytest.fixture(params=[[], ["--user"]], ids=["system", "user"])
def service(request, tmp_path, capsys):
    def run(*arguments):
        code = main(["service", *arguments, "--root", str(tmp_path), *request.param])
        return code, "".join(capsys.readouterr())

    return run


def contents(root):
    return {path: (path.stat().st_ino, path.read_text()) for path in root.rglob("*") if path.is_file()}


def test_installing_twice_changes_nothing_and_uninstalling_removes_it_all(service, tmp_path):
    code, said = service("install")
    assert code == 0
    assert "enable agentd.service agentd.socket" in said
    assert "ANTHROPIC_API_KEY" in said
    [unit] = tmp_path.rglob("agentd.service")
    assert f"\nExecStart={Path(sys.executable).with_name('agentd')} serve\n" in unit.read_text()
    before = contents(tmp_path)
    assert "Wrote" not in service("install")[1]
    assert contents(tmp_path) == before

    (wants := unit.with_name("default.target.wants")).mkdir()
    (wants / unit.name).symlink_to(unit)
    assert service("uninstall")[0] == 0
    assert list(tmp_path.rglob("agentd.*")) == []
    assert "Nothing to remove" in service("uninstall")[1]


def test_a_unit_that_nobody_edited_is_upgraded(service, tmp_path, monkeypatch):
    service("install")
    monkeypatch.setattr(units, "own_command", lambda: ["/opt/new one/agentd"])
    assert service("install")[0] == 0
    assert 'ExecStart="/opt/new one/agentd" serve' in next(tmp_path.rglob("agentd.service")).read_text()


@pytest.mark.parametrize("verb", ["install", "uninstall"])
@pytest.mark.parametrize("linked", [False, True])
def test_an_edited_unit_needs_force(service, tmp_path, verb, linked):
    service("install")
    [unit] = tmp_path.rglob("agentd.socket")
    (own := tmp_path / "own").write_text(edited := unit.read_text() + "Backlog=5\n")
    unit.unlink()
    unit.symlink_to(own) if linked else unit.write_text(edited)
    before = contents(tmp_path)
    code, said = service(verb)
    assert (code, str(unit) in said, contents(tmp_path)) == (2, True, before)
    assert service(verb, "--force")[0] == 0
    assert [path for path, (_, text) in contents(tmp_path).items() if "Backlog" in text] == [own]


def test_printing_writes_nothing(service, tmp_path):
    code, said = service("install", "--print")
    assert (code, "ListenStream=" in said, contents(tmp_path)) == (0, True, {})


def test_a_root_that_cannot_be_written_is_explained(service, tmp_path):
    for name in ("etc", Path.home().parts[1]):
        (tmp_path / name).touch()
    code, said = service("install")
    assert (code, "Not a directory" in said) == (1, True)


def test_with_no_manager_it_prints_the_commands(capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    assert main(["service", "install", "--user"]) == 0
    said = capsys.readouterr().out
    assert "  systemctl --user daemon-reload\n" in said
    assert "loginctl enable-linger" in said
    text = (Path.home() / ".config/systemd/user/agentd.service").read_text()
    assert f"\nEnvironment=AGENTD_HOME={tmp_path}/agentd\n" in text
    assert f":{tmp_path}/agentd/keys/ANTHROPIC_API_KEY\n" in text
    assert "%h" not in text


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("AGENTD_HOME", "/a\nExecStartPre=/bin/false"),
        ("AGENTD_CONFIG", os.fsdecode(b"/\xff")),
        ("AGENTD_SOCKET", "/" + "s" * 107),
        ("AGENTD_SOCKET", "/it's/a.sock"),
    ],
)
def test_a_path_that_systemd_cannot_take_is_refused(monkeypatch, tmp_path, name, value):
    monkeypatch.setenv(name, value)
    assert main(["service", "install", "--user", "--root", str(tmp_path)]) == 2
    assert contents(tmp_path) == {}


def test_quoting():
    assert command_line(["/a b/50%", "$x", 'q"\\z']) == r'"/a b/50%%" "$$x" "q\"\\z"'
    assert command_line(["/it's"]) == r'''/bin/sh -c "exec \"$$0\" \"$$@\"" "/it's"'''


def test_it_warns_of_an_installation_that_the_system_unit_cannot_reach(service, monkeypatch, request):
    assert reach.obstacle(["/usr/bin/env"]) is None
    assert "closed to other users" in reach.obstacle(["/etc/passwd"])
    monkeypatch.setattr(reach, "installation", lambda: ["/home/ana/.local/pipx"])
    assert ("ProtectHome=" in service("install")[1]) == ("system" in request.node.callspec.id)


def test_workers_are_added_reduced_and_removed(service, tmp_path):
    service("install")
    assert list(tmp_path.rglob("agentd-worker*")) == []
    code, said = service("install", "--workers", "2")
    assert (code, "enable agentd-worker@1.service agentd-worker@2.service\n" in said) == (0, True)
    [unit] = tmp_path.rglob("agentd-worker@.service")
    (wants := unit.with_name("default.target.wants")).mkdir()
    for name in units.workers(2):
        (wants / name).symlink_to(unit)
    assert "disable --now agentd-worker@2.service\n" in service("install", "--workers", "1")[1]
    said = service("install")[1]
    assert (f"Unchanged: {unit}" in said, "disable" in said) == (True, False)
    assert service("uninstall")[0] == 0
    assert list(tmp_path.rglob("agentd-worker*")) == []


def test_a_host_can_have_only_workers(service, tmp_path):
    for flags in (["--no-door"], ["--workers", "-1"]):
        assert (service("install", *flags)[0], contents(tmp_path)) == (2, {})
    code, said = service("install", "--workers", "1", "--no-door")
    assert (code, "agentd.socket" in said) == (0, False)
    assert [path.name for path in tmp_path.rglob("agentd*.s*")] == ["agentd-worker@.service"]


def test_a_worker_has_the_daemons_hardening_and_places(service, tmp_path):
    service("install", "--workers", "1")
    daemon, worker = (
        {line for line in next(tmp_path.rglob(name)).read_text().splitlines() if not line.startswith("#")}
        for name in (units.SERVICE, units.WORKER)
    )
    own = ("Description=", "After=", "ExecStart=", "SyslogIdentifier=", "agentd.socket", "_TOKEN", "_GROUP")
    assert [line for line in daemon ^ worker if not any(part in line for part in own)] == []
    assert f"ExecStart={Path(sys.executable).with_name('agentd')} worker" in worker
