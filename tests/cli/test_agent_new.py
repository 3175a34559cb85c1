def test_it_names_what_it_writes_beside_the_folder(site):
    first, second = (site.agentd("agent", "new", name) for name in ("ana", "bo"))
    assert "by writing AGENTD_ROOT and .gitignore" in first.stdout + first.stderr
    assert second.returncode == 0
    assert "workspace of agents" not in second.stdout + second.stderr
