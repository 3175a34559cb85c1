"""The distribution, installed as users install it and run outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.e2e.test_run import does_the_task
from tests.sandbox.support import working_sandbox
from tests.support.scripts import APIS, bash

pytestmark = [pytest.mark.install, pytest.mark.timeout(900)]

REPOSITORY = Path(__file__).parents[2]
INSTALLER_ENV = dict(os.environ)  # pip needs the machine's index settings; agentd never sees them


def installer(*command):
    subprocess.run(command, env=INSTALLER_ENV, check=True)


@pytest.fixture(scope="module", params=["wheel", "git"])
def installed(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "wheel":  # by way of the source archive, so that is checked too
        installer(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, REPOSITORY)
        [source] = folder.glob("*.whl")
    else:
        source = f"git+{REPOSITORY.as_uri()}"
    installer(sys.executable, "-m", "venv", folder / "venv")
    installer(
        folder / "venv/bin/pip", "install", "--quiet", "--constraint", REPOSITORY / "constraints.txt", source
    )
    return folder / "venv/bin"


def test_a_turn_works_in_every_dialect(installed, site, route):
    site.command = [str(installed / "agentd")]
    site.configure(sandbox={"kind": "auto"})
    for name in ("ports", "states", "adapters", "agentd"):  # a project's own packages must not shadow ours
        (site.cwd / name).mkdir()
        (site.cwd / name / "__init__.py").write_text("raise SystemExit('shadowed')")
    if route == "daemon":
        site.serve()
        del site.env["TEST_KEY"]
    for api in APIS:
        does_the_task(site, api)


def test_the_public_modules_import(installed, tmp_path):
    program = "import agentd.api, agentd.client, agentd.testing; print(agentd.__file__)"
    shown = subprocess.run(
        [installed / "python", "-c", program], cwd=tmp_path, capture_output=True, text=True
    )
    assert shown.stdout.startswith(str(installed.parent)), shown.stderr


def test_the_data_files_are_there(installed):
    [packages] = installed.parent.glob("lib/python*/site-packages")
    for name in ("adapters/sandbox/empty", "agentd/evaluation/cases.jsonl"):
        assert (packages / name).read_bytes() == (REPOSITORY / name).read_bytes()
    units = REPOSITORY / "config/systemd"
    for path in units.glob("*/*"):
        shipped = packages / "agentd/systemd/templates" / path.relative_to(units)
        assert shipped.resolve().is_relative_to(packages.resolve())
        assert shipped.read_text() == path.read_text()


@pytest.mark.parametrize("scope", [[], ["--user"]])
def test_the_units_start_this_installation(installed, site, scope):
    site.command = [str(installed / "agentd")]
    del site.env["AGENTD_SOCKET"]
    root = site.folder / "root"
    assert site.agentd("service", "install", "--root", str(root), *scope).returncode == 0
    [service] = root.rglob("agentd.service")
    assert f"\nExecStart={installed}/agentd serve\n" in service.read_text()


@pytest.mark.parametrize("kind", ["bubblewrap", "landlock"])
async def test_a_command_runs_in_the_sandbox(installed, site, kind):
    await working_sandbox(kind)
    site.command = [str(installed / "agentd")]
    site.configure(sandbox={"kind": kind})
    (site.cwd / "probe.sh").write_text(f"touch {site.folder}/outside; cat {site.config}; touch inside")
    site.server.add(bash("sh probe.sh"), "Done.")
    assert site.agentd("run", "--mode", "auto", "Go.").returncode == 0
    assert [path.exists() for path in (site.folder / "outside", site.cwd / "inside")] == [False, True]
    assert "TEST_KEY" not in site.server.requests[-1].tool_results[-1]
