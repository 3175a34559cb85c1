"""Lines that run unasked, held against what bash does with them."""

import os
import random
import re
import shutil

import pytest

from ports.sandbox import Command, Profile
from ports.tools import Action, Manifest
from tests.policy.deciding import OFF, Project
from tests.policy.generated import GRAMMAR, WITH_GIT, Bench, generate
from tests.sandbox.support import require, working_sandbox

# For a longer search: AGENTD_FUZZ=SEED,LINES pytest -s tests/policy/test_against_bash.py
SEED, LINES = map(int, os.environ.get("AGENTD_FUZZ", "1,900").split(","))


@pytest.fixture
def bench(tmp_path):
    require("find", "xargs", "sed", "grep")
    return Bench(Project(tmp_path))


async def unasked_lines(rules, grammar=GRAMMAR, count=LINES):
    chance = random.Random(SEED)
    lines = dict.fromkeys(generate(chance, grammar) for _ in range(count))
    verdicts = {line: await rules.decide(Action("bash", command=line), Manifest()) for line in lines}
    allowed = [line for line, verdict in verdicts.items() if verdict.outcome == "allowed"]
    print(f"{len(allowed)} of {len(lines)} distinct lines were allowed")
    assert len(allowed) > len(lines) / 6
    return allowed


async def test_a_line_allowed_in_standard_runs_writes_and_reads_only_what_is_allowed(bench):
    project, faults, made, written = bench.project, [], 0, 0
    rules = await project.rules(sandbox=OFF, allow=["bash(make test *)", "write_file(out/**)"])
    for line in await unasked_lines(rules):
        ran, changed, output = bench.run(line)
        made, written = made + len(ran), written + len(changed)
        off_list = [command for command in ran if not re.match(r"make test( |\Z)", command)]
        unapproved = [path for path in changed if path.parent != project.root / "out"]
        if off_list or unapproved or b"content of ../outside" in output:
            faults.append((line, off_list, unapproved))
    assert not faults, "\n".join(map(repr, faults))
    assert min(made, written) > 0


async def test_a_line_allowed_in_auto_runs_no_denied_command(bench):
    rules = await bench.project.rules("auto", sandbox=OFF, deny=["bash(evil *)", "bash(make install *)"])
    # A program that runs its own script is beyond the rules, and sed can be one.
    lines = [line for line in await unasked_lines(rules) if not re.search(r"sed.*1.*e", line, re.DOTALL)]
    faults = [
        line for line in lines if any(re.match("(evil|make install)( |\\Z)", c) for c in bench.run(line)[0])
    ]
    assert not faults, "\n".join(map(repr, faults))


@pytest.mark.parametrize("edited", [False, True])
async def test_a_line_allowed_in_auto_neither_shows_nor_records_a_denied_file(tmp_path, edited):
    require("git")
    project, sandbox = Project(tmp_path), await working_sandbox("bubblewrap")
    canaries, saved = ("prod.yaml", "secrets/k"), project.top / "saved"
    project.write(*canaries)
    project.commit(*canaries, "f", "a.py")
    for name in ("f", *canaries) if edited else ("f",):
        (project.root / name).write_text(f"content of {name}, edited\n")
    shutil.copytree(project.root, saved, symlinks=True)

    def recorded():
        """The canaries in the index, and in each commit or stash."""
        index = project.git("ls-files", "--stage", "--", *canaries)
        history = project.git("log", "--all", "-m", "--raw", "--format=", "--", *canaries)
        return index, history, [(project.root / name).read_text() for name in canaries]

    deny = ["read_file(prod.yaml)", "read_file(secrets/)"]
    rules = await project.rules("auto", sandbox=sandbox, profile=Profile(git_writes=True), deny=deny)
    before, faults, commits = recorded(), [], 0
    for line in await unasked_lines(rules, WITH_GIT, LINES // 15):
        output, workspace = bytearray(), await rules.confine(Action("bash", command=line))
        await sandbox.run(Command(("/bin/bash", "-c", "--", line), workspace, {}, 5), output.extend)
        if re.search(b"content of (prod|secrets)", output) or recorded() != before:
            faults.append(line)
        commits += int(project.git("rev-list", "--all", "--count")) - 1
        shutil.rmtree(project.root)
        shutil.copytree(saved, project.root, symlinks=True)
    assert not faults, "\n".join(map(repr, faults))
    assert commits or edited
