import shutil
import subprocess

import pytest

from agentd.cli.completion import script
from agentd.cli.parser import build_parser

_ASK = 'source ./script; COMP_WORDS=(agentd "$@"); COMP_CWORD=$#; _shtab_agentd; echo "${COMPREPLY[*]}"'


def test_bash_completes_commands_flags_modes_and_directories(tmp_path):
    (tmp_path / "script").write_text(script(build_parser(), "bash"))
    (tmp_path / "src").mkdir()

    def offered(*words):
        done = subprocess.run(["bash", "-c", _ASK, "-", *words], cwd=tmp_path, capture_output=True, text=True)
        assert done.stderr == ""
        return set(done.stdout.split())

    assert offered("repl") == {"replay"}
    assert offered("policy", "") == {"explain"}
    assert offered("replay", "--pol") == {"--policy-only"}
    assert offered("run", "--mode", "a") == offered("mode", "nightly", "a") == {"auto", "auto-with-judge"}
    assert offered("run", "--cwd", "s") == {"src"}
    assert offered("replay", "s") == {"script", "src"}


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_the_other_shells_get_the_choices_too(shell):
    text = script(build_parser(), shell)
    assert "readonly plan standard auto auto-with-judge" in text
    if shutil.which(shell):
        subprocess.run([shell, "-n"], input=text, text=True, check=True)
