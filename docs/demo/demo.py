"""`make demo`: a real daemon and real tools fix a failing test in a scratch project."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from agentd.client import Client

HERE = Path(__file__).resolve().parent
AGENTD = [sys.executable, "-P", "-m", "agentd"]
PROMPT = "A test in this project fails. Fix it."
WITHOUT_SANDBOX = {
    "AGENTD_SANDBOX__KIND": "off",
    "AGENTD_POLICY__ALLOW": json.dumps(["bash(python3 -m unittest *)", "edit_file(stats.py)"]),
}


def main(model: str | None) -> int:
    with tempfile.TemporaryDirectory(prefix="agentd-demo-") as scratch:
        project = shutil.copytree(HERE / "project", Path(scratch, "project"))
        env = environment(Path(scratch), own_config=model is not None)
        if model is None:
            say("The model is a script, so no key is needed; the daemon and the tools are real.")
            say("For a real model: make demo MODEL=provider/name")
        if tests_pass(project):
            sys.exit("The scratch project's test should fail at first.")
        flags = ["--model", model or f"script/{HERE / 'replies.json'}"]
        with daemon(env) as client:
            sandbox = client.status()["sandbox"]
            ready = sandbox["kind"] not in ("none", "off") and not sandbox["problem_in_auto"]
            if ready:
                code = run_turn([*flags, "--mode", "auto"], project, env)
        if not ready and sandbox["kind"] == "landlock":
            say("Notice: bubblewrap does not work here, so commands run under the weaker Landlock.")
            with daemon(env := env | {"AGENTD_SANDBOX__KIND": "landlock"}):
                code = run_turn([*flags, "--mode", "auto"], project, env)
        elif not ready:
            say("Notice: there is no working sandbox here, so commands run unconfined.")
            say("The policy lets the agent only read, edit stats.py and run the tests.")
            with daemon(env := env | WITHOUT_SANDBOX):
                code = run_turn([*flags, "--mode", "standard", "--allow-blocked"], project, env)
        fixed = tests_pass(project)
        say(f"agentd exited {code}. Run again outside agentd, the tests {'pass' if fixed else 'still fail'}.")
        return code or int(not fixed)


def environment(scratch: Path, *, own_config: bool) -> dict[str, str]:
    """A real model may be defined in the user's config. The script needs none."""
    env = {name: value for name, value in os.environ.items() if own_config or not name.startswith("AGENTD_")}
    env["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), env.get("PATH", os.defpath)])
    env |= {"AGENTD_HOME": str(scratch / "state"), "AGENTD_SOCKET": str(scratch / "agentd.sock")}
    if not own_config:
        (scratch / "config.toml").touch()
        env["AGENTD_CONFIG"] = str(scratch / "config.toml")
    return env


@contextmanager
def daemon(env: dict[str, str]) -> Iterator[Client]:
    logging = {"AGENTD_LOG__LEVEL": "info"}
    with subprocess.Popen(
        [*AGENTD, "serve"], env=env | logging, stderr=subprocess.PIPE, text=True
    ) as process:
        assert process.stderr is not None
        try:
            log = []
            for line in process.stderr:
                if '"listening"' in line:
                    break
                log.append(line)
            else:
                sys.exit(f"The daemon did not start:\n{''.join(log)}")
            yield Client(env["AGENTD_SOCKET"])
        finally:
            process.terminate()
            process.communicate()


def run_turn(flags: list[str], project: Path, env: dict[str, str]) -> int:
    say(f"$ agentd run {shlex.join([*flags, PROMPT])}")
    return subprocess.run([*AGENTD, "run", *flags, PROMPT], cwd=project, env=env).returncode


def tests_pass(project: Path) -> bool:
    return (
        subprocess.run([sys.executable, "-B", "-m", "unittest"], cwd=project, capture_output=True).returncode
        == 0
    )


def say(text: str) -> None:
    print(f"[demo] {text}", flush=True)


if __name__ == "__main__":
    sys.exit(main((sys.argv[1] or None) if len(sys.argv) > 1 else None))
