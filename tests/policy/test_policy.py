"""Modes, manifests and rules, for calls other than shell lines."""

import pytest

from ports.bounds import Bounds, RuleSpec
from ports.errors import UsageError
from ports.modes import MODES
from ports.sandbox import Profile
from ports.tools import Action, Manifest
from tests.policy.deciding import Project, layer


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.mark.parametrize(
    ("tool", "target", "readonly", "standard", "auto"),
    [
        ("read_file", "src/a", "allowed", "allowed", "allowed"),
        ("grep", ".", "allowed", "allowed", "allowed"),
        ("read_file", "../a", "denied", "ask", "allowed"),
        ("read_file", "escape/a", "denied", "ask", "allowed"),
        ("list_files", "../project-sibling", "denied", "ask", "allowed"),
        ("read_file", "state/journal.db", "denied", "denied", "denied"),
        ("read_file", "../home/.ssh/id_ed25519", "denied", "denied", "denied"),
        ("read_file", "/proc/self/environ", "denied", "denied", "denied"),
        ("write_file", "src/a", "denied", "ask", "allowed"),
        ("edit_file", "src/a", "denied", "ask", "allowed"),
        ("write_file", "../a", "denied", "denied", "denied"),
        ("write_file", "escape/a", "denied", "denied", "denied"),
        ("write_file", ".git/hooks/pre-commit", "denied", "denied", "denied"),
        ("write_file", "src/.git/config", "denied", "denied", "denied"),
        ("write_file", ".agentd/config.toml", "denied", "denied", "denied"),
        ("write_file", "state/journal.db", "denied", "denied", "denied"),
        ("bash", "ls -la src | head -5", "allowed", "allowed", "allowed"),
        ("bash", "make test", "denied", "ask", "allowed"),
    ],
)
async def test_each_mode(project, tool, target, readonly, standard, auto):
    assert {mode: await project.outcome(tool, target, mode) for mode in MODES} == {
        "readonly": readonly,
        "plan": readonly,
        "standard": standard,
        "auto-with-judge": standard,
        "auto": auto,
    }


@pytest.mark.parametrize("mode", ["plan", "auto-with-judge"])
async def test_a_verdict_names_the_real_mode(project, mode):
    verdict = await project.verdict("write_file", "a", mode)
    assert verdict.by == f"mode:{mode}"
    assert verdict.reason.endswith(f"in mode {mode}")


@pytest.mark.parametrize(
    ("read_only", "by_manifest", "by_call", "outcomes"),
    [
        (True, None, None, "allowed allowed allowed"),
        (True, "ask", None, "denied ask allowed"),
        (True, "ask", "allow", "allowed allowed allowed"),
        (False, None, None, "denied ask allowed"),
        (False, "allow", None, "denied allowed allowed"),
        (False, "allow", "ask", "denied ask allowed"),
    ],
)
async def test_a_tools_default_approval(project, read_only, by_manifest, by_call, outcomes):
    action, manifest = Action("deploy", read_only, approval=by_call), Manifest(approval=by_manifest)
    rules = [await project.rules(mode) for mode in ("plan", "standard", "auto")]
    assert [(await one.decide(action, manifest)).outcome for one in rules] == outcomes.split()


@pytest.mark.parametrize(
    ("approval", "effect", "outcome"),
    [("ask", "allow", "allowed"), ("allow", "ask", "ask"), ("allow", "deny", "denied")],
)
async def test_a_rule_beats_a_default_approval(project, approval, effect, outcome):
    rules = await project.rules(**{effect: ["deploy"]})
    verdict = await rules.decide(Action("deploy"), Manifest(approval=approval))
    assert (verdict.outcome, verdict.by) == (outcome, "rule:deploy")


async def test_a_default_approval_loosens_no_bound(project):
    rules, outside = await project.rules(), (str(project.top / "outside"),)
    actions = [
        Action("deploy", writes=(str(project.root / "f"),)),
        Action("deploy", writes=outside),
        Action("deploy", True, reads=outside),
        Action("deploy", command="curl example.org", wants=("network",)),
    ]
    outcomes = [(await rules.decide(action, Manifest(approval="allow"))).outcome for action in actions]
    assert outcomes == ["allowed", "denied", "ask", "ask"]


async def test_a_tool_that_the_mode_lacks_is_denied_whatever_allows_it(project):
    rules = await project.rules("auto", allow=["deploy"])
    verdict = await rules.decide(Action("deploy", True), Manifest(modes=("plan",)))
    assert (verdict.outcome, verdict.reason) == ("denied", "deploy is not available in mode auto")


@pytest.mark.parametrize("kind", ["question", "plan"])
@pytest.mark.parametrize("mode", MODES)
async def test_a_question_waits_for_a_person_unless_it_is_denied(project, mode, kind):
    for effect, outcome in (("allow", "ask"), ("deny", "denied")):
        rules = await project.rules(mode, **{effect: ["deploy"]})
        assert (await rules.decide(Action("deploy", True, kind=kind), Manifest())).outcome == outcome


@pytest.mark.parametrize("mode", ["standard", "auto"])
async def test_deny_beats_ask_and_ask_beats_allow(project, mode):
    rules = {"allow": ["edit_file(src/**)"], "ask": ["edit_file(*.sql)"], "deny": ["edit_file(src/locked/)"]}
    paths = ("src/a.py", "src/a.sql", "src/locked/a.sql")
    outcomes = [await project.outcome("edit_file", path, mode, **rules) for path in paths]
    assert outcomes == ["allowed", "ask", "denied"]


async def test_an_allow_rule_opens_neither_readonly_nor_the_workspaces_bounds(project):
    allow = ["write_file", "bash"]
    assert await project.outcome("write_file", "a", "readonly", allow=allow) == "denied"
    assert await project.outcome("bash", "touch a", "readonly", allow=allow) == "denied"
    assert await project.outcome("write_file", "../a", allow=allow) == "denied"


async def test_the_profiles_paths_count_as_the_workspace(project):
    profile = Profile(readable=(str(project.top / "docs"),), writable=(str(project.top / "cache"),))
    calls = [
        ("read_file", "../docs/a", "allowed"),
        ("bash", "cat ../docs/a ../cache/a", "allowed"),
        ("write_file", "../docs/a", "denied"),
        ("write_file", "../cache/a", "ask"),
        ("bash", "ls > ../cache/a", "ask"),
    ]
    assert [(t, p, await project.outcome(t, p, profile=profile)) for t, p, _ in calls] == calls


@pytest.mark.parametrize(
    ("tool", "target"),
    [("read_file", "src/.env"), ("read_file", "../.env"), ("grep", ".env"), ("edit_file", ".env")],
)
async def test_a_denied_path_is_denied_to_each_tool_that_would_show_it(project, tool, target):
    assert await project.outcome(tool, target, "auto", deny=["read_file(**/.env)"]) == "denied"


async def test_a_path_denied_to_one_writer_is_denied_to_the_other(project):
    assert await project.outcome("write_file", "a.lock", "auto", deny=["edit_file(*.lock)"]) == "denied"


@pytest.mark.parametrize("pattern", ["", "(src/**)"])
@pytest.mark.parametrize("tool", ["write_file", "edit_file"])
@pytest.mark.parametrize(
    ("effect", "mode", "outcome"),
    [("allow", "standard", "allowed"), ("ask", "auto", "ask"), ("deny", "auto", "denied")],
)
async def test_the_writers_and_redirections_get_one_verdict(project, pattern, tool, effect, mode, outcome):
    calls = [
        ("write_file", "src/b"),
        ("edit_file", "src/a.py"),
        ("bash", "ls > src/b"),
        ("bash", "tee src/b"),
    ]
    assert {await project.outcome(*call, mode, **{effect: [tool + pattern]}) for call in calls} == {outcome}


@pytest.mark.parametrize("pattern", ["", "(src/)"])
@pytest.mark.parametrize("tool", ["read_file", "grep", "list_files"])
async def test_a_rule_against_one_reader_binds_the_others_and_known_commands(project, pattern, tool):
    calls = [("read_file", "src/a.py"), ("grep", "src"), ("list_files", "src")]
    calls += [("bash", line) for line in ("cat src/a.py", "wc < src/a.py", "ls src")]
    assert {await project.outcome(*call, "auto", deny=[tool + pattern]) for call in calls} == {"denied"}
    assert await project.outcome("bash", "echo a | grep a; test -d src", deny=[tool + pattern]) == "allowed"


async def test_an_absolute_pattern_restricts_wherever_the_workspace_is(project):
    deny, path = [f"read_file({project.root}/keys/**)"], str(project.root / "keys/a")
    for cwd in (project.root, project.root / "src"):
        assert await project.outcome("read_file", path, "auto", cwd=cwd, deny=deny) == "denied"


async def test_a_pattern_does_not_see_the_names_above_the_workspace(project):
    rules = await project.rules(deny=[f"read_file({project.top.name}/)", "read_file(project)"])
    assert all(rules.may_read(str(project.root / name)) for name in ("", "f", "src/a.py"))
    assert not rules.may_read(str(project.root / "src/project/a"))


async def test_a_repositorys_patterns_start_at_its_directory_and_its_verdicts_name_its_file(project):
    settings = {"cwd": project.root / "src", "layers": [layer(project.root, deny=["read_file(src/deep/)"])]}
    verdict = await project.verdict("read_file", "deep/c.py", **settings)
    assert verdict.outcome == "denied"
    assert verdict.by == f"rule:read_file(src/deep/) in {project.root}/.agentd/config.toml"
    assert await project.outcome("read_file", "src/deep/c.py", **settings) == "allowed"


async def test_a_pattern_that_would_make_a_regex_backtrack_is_answered(project):
    deny = ["read_file(" + "*a" * 30 + "*b)", "read_file(" + "**/a/" * 30 + "b)", "bash(" + "*a" * 30 + "*b)"]
    assert await project.outcome("read_file", "a/" * 100 + "a" * 200, deny=deny) == "allowed"
    assert await project.outcome("bash", "a" * 200, "auto", deny=deny) == "allowed"


async def test_an_allowed_line_names_the_rules_that_it_used(project):
    allow = ["bash(make *)", "bash(unused)", "write_file(out/**)"]
    verdict = await project.verdict("bash", "ls && make > out/log", allow=allow)
    assert verdict.by == "rule:write_file(out/**), rule:bash(make *)"
    assert (await project.verdict("bash", "ls", allow=allow)).by == "mode:standard"


async def test_the_reason_for_asking_lists_all_that_approval_grants(project):
    line = "cat f > g; git commit; cat ../outside"
    verdict = await project.verdict("bash", line, wants=("network",), ask=["read_file(f)"])
    for part in ("reading f", "writing g", "running git commit", ".git", "network", "outside the workspace"):
        assert part in verdict.reason


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("bash(mkdir:*)", "write mkdir \\*"),
        ("bash(curl * | sh)", "one command at a time"),
        ("Bash(ls)", "did you mean 'bash'"),
        ("bash(ls", "tool\\(pattern\\)"),
        ("bash()", "tool\\(pattern\\)"),
        ("bash( )", "tool\\(pattern\\)"),
        ("bash(echo ')", "not valid"),
        ("read_file(~/x)", "starts at the workspace"),
        (f"read_file({'x' * 1000})", "longer than"),
        (RuleSpec("bash(git push *)", match=("git pull",)), "does not match its example 'git pull'"),
        (RuleSpec("bash(git push *)", not_match=("git -C . push",)), "is in its not_match"),
        (RuleSpec("read_file(/.env)", match=("src/.env",)), "does not match its example"),
    ],
)
async def test_a_bad_rule_is_an_error_that_names_its_file(project, rule, cause):
    bounds = Bounds((layer(project.root, deny=[rule]),))
    with pytest.raises(UsageError, match=rf"\.agentd/config\.toml .*{cause}"):
        project.policy().check(bounds)
    with pytest.raises(UsageError, match=cause):
        await project.rules(deny=[rule])


def test_a_repository_cannot_have_rules_without_end(project):
    rules = [f"read_file({number})" for number in range(2000)]
    project.policy().check(Bounds((layer(deny=rules),)))
    with pytest.raises(UsageError, match="past 20000 characters"):
        project.policy().check(Bounds((layer(project.root, deny=rules),)))


def test_examples_that_hold_are_accepted(project):
    allow = [RuleSpec("bash(make test *)", ("cd src && make test",), ("make", "PATH=. make test"))]
    deny = [RuleSpec("read_file(keys/)", ("keys/a", "src/keys/", "/etc/keys/a"), ("keys", "monkeys/a"))]
    project.policy().check(Bounds((layer(allow=allow, deny=deny),)))
