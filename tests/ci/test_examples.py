"""`agentd init`, and the jobs that it writes."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from agentd import places
from agentd.cli import main
from agentd.config import load_settings
from agentd.settings import Settings
from tests.ci.runner import HOSTILE, commands_in, github_variables, read_outputs, step
from tests.support.scripts import bash

CONFIG = Path(__file__).parents[2] / "config"
WORKFLOW = yaml.safe_load((CONFIG / "ci/github.yml").read_text())
STEPS = {one.get("name", one.get("uses")): one for job in WORKFLOW["jobs"].values() for one in job["steps"]}
COMMIT = "git add -A; git -c user.name=a -c user.email=a@example.org commit -qm change"


def test_init_writes_a_config_that_loads_and_never_overwrites(capsys, tmp_path, monkeypatch):
    monkeypatch.setattr(places, "SYSTEM_CONFIG", str(tmp_path / "absent.toml"))
    path = Path(places.config_candidates()[0])
    assert main(["init"]) == 0
    assert "agentd doctor" in capsys.readouterr().out
    assert path.read_text() == (CONFIG / "config.toml").read_text()
    assert load_settings() == Settings()
    path.write_text("# mine")
    assert main(["init"]) == 2
    assert path.read_text() == "# mine"


def test_init_does_not_hide_the_systems_config(capsys, monkeypatch):
    monkeypatch.setattr(places, "SYSTEM_CONFIG", str(CONFIG / "config.toml"))
    assert main(["init"]) == 2
    assert "would hide it" in capsys.readouterr().err


@pytest.mark.parametrize(("kind", "path"), [("github", ".github/workflows"), ("gitlab", ".gitlab")])
def test_init_writes_a_job_at_the_top_of_the_checkout(kind, path, tmp_path, monkeypatch):
    step("git init -q; mkdir below", tmp_path, None)
    monkeypatch.chdir(tmp_path / "below")
    assert main(["init", kind]) == 0
    assert (tmp_path / path / "agentd.yml").read_text() == (CONFIG / f"ci/{kind}.yml").read_text()


def test_the_workflow_pastes_nothing_into_a_script_and_its_agent_can_write_nothing():
    assert [name for name, one in STEPS.items() if "${{" in one.get("run", "")] == []
    assert WORKFLOW["permissions"] == {}
    assert set(WORKFLOW["jobs"]["work"]["permissions"].values()) == {"read"}
    assert [one["with"] for name, one in STEPS.items() if "checkout" in name] == [
        {"persist-credentials": False}
    ]


@pytest.mark.actionlint
def test_the_workflow_passes_actionlint(tmp_path, monkeypatch):
    assert shutil.which("actionlint"), "put actionlint on PATH; conda-forge has it"
    monkeypatch.chdir(tmp_path)
    step("git init -q", tmp_path, None)
    assert main(["init", "github"]) == 0
    linted = subprocess.run(["actionlint"], capture_output=True, text=True)
    assert linted.returncode == 0, linted.stdout + linted.stderr


@pytest.mark.actionlint
def test_the_workflows_steps_run(gh, site):
    runner = github_variables(site.folder / "runner")
    context = {
        "github.event.comment.body": '/agentd Fix it"; $(touch injected)',
        "github.event.issue.number": "7",
        "github.token": "dummy-token",
    }

    def run(name):
        filled = {
            key: re.sub(r"\$\{\{ (\S+).*?\}\}", lambda found: context.get(found[1], ""), value)
            for key, value in STEPS[name].get("env", {}).items()
        }
        ran = step(STEPS[name]["run"], site.cwd, site.env | runner | filled)
        assert ran.returncode == 0, ran.stderr
        assert commands_in(ran.stdout + ran.stderr) == []
        return read_outputs(Path(runner["GITHUB_OUTPUT"]).read_bytes().decode())

    step(f"git init -q; echo old > kept; echo old > gone; {COMMIT}", site.cwd, site.env)
    writes = "; ".join(f"echo planted=1 >> {runner[name]}" for name in ("GITHUB_OUTPUT", "GITHUB_ENV"))
    (site.cwd / "added").write_text(writes)  # in a script, so that it is the sandbox that stops it
    site.server.add(
        bash("echo new > kept; rm gone; env; sh added", expect=["It crashes", "$(touch"]),
        f"@everyone\n{HOSTILE}",
    )
    outputs = run("Run the agent")
    assert not re.search("dummy-token|GITHUB_OUTPUT=", str(site.server.requests[1].tool_results))
    assert ("planted" not in outputs, Path(runner["GITHUB_ENV"]).read_text()) == (True, "")
    assert "### agentd: completed" in Path(runner["GITHUB_STEP_SUMMARY"]).read_text()

    assert run("Collect the changes")["any"] == "true"
    patch = (site.folder / "runner/agentd.patch").read_text()
    assert re.findall(r"diff --git a/(\S+)", patch) == ["added", "gone", "kept"]

    context |= {f"needs.work.outputs.{name}": outputs[name] for name in ("status", "text")}
    run("Reply")
    heading, _, *lines = (gh.folder / "comment").read_text().splitlines()
    assert heading.startswith("agentd: completed.")
    assert lines[0] == "    @everyone"
    assert all(line.startswith("    ") for line in lines)


@pytest.mark.actionlint
def test_the_gitlab_jobs_script_runs(gh, site):
    job = yaml.safe_load((CONFIG / "ci/gitlab.yml").read_text())["agentd-review"]
    history = f"echo old > a; {COMMIT}; git tag base; echo new > a; {COMMIT}"
    step(
        f"git init -q; git remote add origin https://x:job-token@gitlab.example/r; {history}",
        site.cwd,
        site.env,
    )
    site.server.add({"expect": "+new", "text": HOSTILE})
    variables = {
        "GITLAB_CI": "true",
        "CI_JOB_ID": "1",
        "CI_PROJECT_URL": "https://gitlab.example/r",
        "CI_MERGE_REQUEST_DIFF_BASE_SHA": "base",
    }
    ran = step("\n".join(job["script"]), site.cwd, site.env | variables)
    assert (ran.returncode, commands_in(ran.stdout + ran.stderr)) == (0, [])
    assert "error::a" in (site.cwd / job["artifacts"]["paths"][0]).read_text()
    assert "job-token" not in (site.cwd / ".git/config").read_text()
