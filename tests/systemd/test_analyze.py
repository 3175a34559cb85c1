"""What systemd's own checkers make of the installed units."""

import configparser
import os
import subprocess

import pytest

from agentd.cli import main
from tests.sandbox.support import require

pytestmark = pytest.mark.systemd


@pytest.fixture(params=["system", "user"])
def scope(request):
    return request.param


@pytest.fixture(params=["agentd.service", "agentd-worker@.service"])
def service(request, scope, tmp_path):
    require("systemd-analyze")
    flags = ["--workers", "1", "--root", str(tmp_path), *["--user"] * (scope == "user")]
    assert main(["service", "install", *flags]) == 0
    [service] = tmp_path.rglob(request.param)
    return service


def analyze(scope, folder, *arguments):
    env = {**os.environ, "XDG_RUNTIME_DIR": str(folder)}
    command = ["systemd-analyze", f"--{scope}", *arguments]
    return subprocess.run(command, env=env, capture_output=True, text=True)


def test_the_units_verify(scope, service, tmp_path):
    arguments = ("verify", "--recursive-errors=no", service, service.with_name("agentd.socket"))
    verified = analyze(scope, tmp_path, *arguments)
    assert (verified.returncode, "agentd" in verified.stderr) == (0, False), verified.stderr
    service.write_text(service.read_text().replace("KillMode", "KillMood"))
    assert analyze(scope, tmp_path, *arguments).returncode != 0


def test_the_exposure_does_not_grow(scope, service, tmp_path):
    most = {"system": 36, "user": 80}[scope]
    scored = analyze(scope, tmp_path, "security", "--offline=true", f"--threshold={most}", service)
    print(scored.stdout[-80:])
    assert scored.returncode == 0, scored.stdout + scored.stderr


def test_nothing_is_mounted_over_a_part_of_proc(service):
    """Most hosts then refuse bubblewrap a /proc of its own, but some that run these tests do not."""
    unit = configparser.ConfigParser(strict=False, interpolation=None)
    unit.read(service)
    assert not {"protectkerneltunables", "protectkernellogs", "protecthostname"} & {*unit["Service"]}
