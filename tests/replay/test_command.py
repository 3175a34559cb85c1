import json

from agentd.cli import main
from tests.support.scripts import bash


def test_a_regression_test_with_no_key(site, monkeypatch, capsys):
    (site.cwd / "a.txt").write_text("old\n")
    site.server.add(bash("cat a.txt"), "Done.")
    site.agentd("run", "--session", "s", "--mode", "auto", "Go.")
    for name, value in site.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("TEST_KEY")
    monkeypatch.chdir(site.cwd)
    monkeypatch.setattr("agentd.logs.configure_logs", lambda level: None)  # it would outlast the test

    def agentd(*words):
        return main(words), capsys.readouterr().out

    assert agentd("export", "s", "--subagents", "--file", "../tape")[0] == 0
    assert agentd("replay", "../tape", "--cwd", ".") == (0, "as recorded: 1 turn, 2 steps, 1 call\n")
    assert agentd("replay", "../tape") == (2, "")

    (site.cwd / "a.txt").write_text("new\x1b[2J\n")
    code, shown = agentd("replay", "../tape", "--cwd", ".")
    assert (code, "\x1b" in shown) == (1, False)
    assert "step 1, seq " in shown
    assert "-old\n+new" in shown

    site.configure(policy={"deny": ["bash(cat *)"]})
    code, shown = agentd("replay", "../tape", "--policy-only", "--output", "json")
    assert (code, json.loads(shown)["changes"][0]["now"]["by"]) == (1, "rule:bash(cat *)")
