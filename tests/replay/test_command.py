from tests.support.scripts import bash


def test_a_regression_test_with_no_key(site):
    (site.cwd / "a.txt").write_text("old\n")
    site.server.add(bash("cat a.txt"), "Done.")
    site.agentd("run", "--session", "s", "--mode", "auto", "Go.")
    export = site.agentd("export", "s").stdout
    del site.env["TEST_KEY"]

    assert (
        site.agentd("replay", "-", "--cwd", ".", stdin=export).stdout
        == "as recorded: 1 turn, 2 steps, 1 call\n"
    )

    (site.cwd / "a.txt").write_text("new\x1b[2J\n")
    diverged = site.agentd("replay", "-", "--cwd", ".", stdin=export)
    assert (diverged.returncode, "\x1b" in diverged.stdout) == (1, False)
    assert "step 1, seq " in diverged.stdout
    assert "-old\n+new" in diverged.stdout

    site.configure(policy={"deny": ["bash(cat *)"]})
    changed = site.agentd("replay", "-", "--policy-only", "--output", "json", stdin=export)
    assert (changed.returncode, changed.result["changes"][0]["now"]["by"]) == (1, "rule:bash(cat *)")
