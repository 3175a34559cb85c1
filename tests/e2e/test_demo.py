import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.sandbox.support import working_sandbox
from tests.support.scripts import bash

DEMO = Path(__file__).parents[2] / "docs/demo/demo.py"


def demo(*arguments, **env):
    return subprocess.run(
        [sys.executable, DEMO, *arguments], env=os.environ | env, capture_output=True, text=True
    )


async def test_the_demo_fixes_the_test_in_the_sandbox():
    await working_sandbox("bubblewrap")
    run = demo()
    assert (run.returncode, "the tests pass" in run.stdout, "Notice" in run.stdout) == (0, True, False), run
    assert "The model is a script" in run.stdout


@pytest.mark.parametrize(
    ("kind", "notice"), [("auto", "weaker Landlock"), ("bubblewrap", "no working sandbox")]
)
async def test_the_demo_works_without_bubblewrap_and_says_so(tmp_path, kind, notice):
    if kind == "auto":
        await working_sandbox("landlock")
    broken = tmp_path / "bwrap"
    broken.write_text("#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1\n")
    broken.chmod(0o755)
    script = f"script/{DEMO.with_name('replies.json')}"  # named, so that the demo takes our variables
    run = demo(script, PATH=f"{tmp_path}:{os.environ['PATH']}", AGENTD_SANDBOX__KIND=kind)
    assert (run.returncode, "the tests pass" in run.stdout, notice in run.stdout) == (0, True, True), run


@pytest.mark.parametrize("reply", [["I fixed it!"], [bash("true"), {"error": {"status": 401}}]])
def test_the_demo_takes_a_real_model_and_does_not_take_its_word(site, reply):
    site.server.add(*reply)
    run = demo("chat/qwen3", AGENTD_CONFIG=str(site.config))
    assert (run.returncode, "still fail" in run.stdout, "is a script" in run.stdout) == (1, True, False), run
