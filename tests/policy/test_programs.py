"""The verdicts on an agent's own programs, and on hosts."""

import shlex

import pytest

from ports.bounds import RuleSpec
from ports.errors import UsageError
from ports.tools import Action, Manifest
from tests.policy.deciding import LANDLOCK, Project

MACRO = "'<SCRATCHPAD_DATA id=\"k3f9\" />'"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def call(text, *env):
    return Action("run_command", program=tuple(shlex.split(text)), env=env)


def fetch(host, approval=None):
    return Action("web_fetch", read_only=True, host=host, approval=approval)


async def outcome(project, action, mode="standard", **settings):
    rules = await project.rules(mode, **settings)
    return (await rules.decide(action, Manifest(read_only=action.read_only))).outcome


@pytest.mark.parametrize("action", [call("ls"), call("report --all"), fetch("example.org")])
async def test_with_no_rule_the_mode_decides(project, action):
    found = [await outcome(project, action, mode) for mode in ("readonly", "plan", "standard", "auto")]
    assert found == ["denied", "denied", "ask", "allowed"]


@pytest.mark.parametrize(
    ("rule", "action", "expected"),
    [
        ("run_command(report *)", call("report"), "allowed"),
        ("run_command(report *)", call("report 'a; rm x' '$(id)' '>f'"), "allowed"),
        ("run_command(report *)", call("reporter"), "ask"),
        ("run_command(report)", call("report x"), "ask"),
        ("run_command(report *)", call(f"report {MACRO}"), "allowed"),
        ("run_command(report *k3f9*)", call(f"report {MACRO}"), "ask"),
        ("run_command(report *)", call("report", "NO_COLOR", "CI"), "allowed"),
        ("run_command(report *)", call("report", "LD_PRELOAD"), "ask"),
        ("run_command(report *)", call("report", "IFS"), "ask"),
        ("run_command", call("report"), "allowed"),
        ("run_command", call("report", "PATH"), "ask"),
        ("run_command(B=* A=* report *)", call("report", "A", "B"), "allowed"),
        ("run_command(B=* A=* report *)", call("report"), "allowed"),
        ("run_command(A=* report *)", call("report", "A", "B"), "ask"),
        ("run_command(bash *)", call("bash -c 'make > log'"), "allowed"),
        ("run_command(git commit *)", call("git commit -m x"), "ask"),
        ("bash", call("report"), "ask"),
        ("bash(report *)", call("report"), "ask"),
    ],
)
async def test_allow_rules(project, rule, action, expected):
    assert await outcome(project, action, allow=[rule]) == expected
    assert await outcome(project, action, "readonly", allow=[rule]) == "denied"


@pytest.mark.parametrize("tool", ["bash", "run_command"])
@pytest.mark.parametrize(
    ("action", "expected"),
    [
        (call("deploy --force prod"), "denied"),
        (call("bash -c 'cd x && deploy prod'"), "denied"),
        (call("env A=1 deploy prod"), "denied"),
        (call("deploy staging"), "allowed"),
        (call("echo deploy prod"), "allowed"),
        (call(f"deploy {MACRO}"), "ask"),
        (call(f"deploy stag{MACRO}"), "allowed"),
        (call(f"bash -c {MACRO}"), "ask"),
        (call("bash"), "ask"),
        (call("report", "BASH_ENV"), "ask"),
    ],
)
async def test_deny_rules_of_either_tool(project, tool, action, expected):
    rules = {"deny": [f"{tool}(deploy prod *)"], "allow": ["run_command"]}
    assert await outcome(project, action, "auto", **rules) == expected


async def test_ask_beats_allow(project):
    rules = {"ask": ["run_command(TOKEN=* *)", "bash(mail *)"], "allow": ["run_command(TOKEN=* *)"]}
    actions = (call("report", "A", "TOKEN"), call("mail x"), call("report"))
    assert [await outcome(project, one, "auto", **rules) for one in actions] == ["ask", "ask", "allowed"]


async def test_denying_the_shell_leaves_other_programs(project):
    assert await outcome(project, call("report"), "auto", deny=["bash"]) == "allowed"
    assert await outcome(project, call("sh -c ls"), "auto", deny=["bash"]) == "denied"


async def test_path_rules_bind_programs(project):
    project.write("a.key")
    deny = ["read_file(*.key)", "edit_file(a.py)"]
    workspace = await (await project.rules(deny=deny)).confine(call("ls"))
    assert workspace.writable
    assert str(project.root / "a.key") in workspace.hidden
    assert str(project.root / "a.py") in workspace.read_only
    project.private = []
    assert await outcome(project, call("report a.key"), "auto", deny=deny, sandbox=LANDLOCK) == "ask"


async def test_git_gets_only_the_extras_that_were_approved(project):
    project.commit("a.py")
    rules, action = await project.rules("auto", allow=["bash(git push *)"]), call("git push")
    verdict = await rules.decide(action, Manifest())
    assert (verdict.outcome, verdict.opens) == ("ask", ("extra:git_write", "extra:network"))
    for opened in ((), verdict.opens):
        profile = (await rules.confine(action, opened)).profile
        assert profile.git_writes == profile.network == bool(opened)


@pytest.mark.parametrize(
    ("pattern", "host", "named"),
    [
        ("example.org", "Example.ORG.", True),
        ("example.org", "www.example.org", False),
        ("*.example.org", "a.b.example.org", True),
        ("*.example.org", "example.org", False),
        ("*.example.org", "badexample.org", False),
        ("bücher.example", "xn--bcher-kva.example", True),
        ("192.0.2.1", "0xc0.0.513", True),
        ("192.0.2.1", "::ffff:192.0.2.1", True),
        ("[2001:db8::1]", "2001:db8:0::1", True),
        ("*", "example.org", True),
    ],
)
async def test_host_rules(project, pattern, host, named):
    rules = [f"web_fetch({pattern})"]
    assert await outcome(project, fetch(host), "plan", allow=rules) == ("allowed" if named else "denied")
    assert await outcome(project, fetch(host), "auto", deny=rules) == ("denied" if named else "allowed")


async def test_allowed_domains_yield_to_rules(project):
    action, rules = fetch("example.org", "allow"), ["web_fetch(example.org)"]
    assert await outcome(project, action, "readonly") == "allowed"
    assert await outcome(project, action, ask=rules, allow=rules) == "ask"
    assert await outcome(project, action, deny=["web_fetch"]) == "denied"
    assert await outcome(project, fetch("a b", "allow"), "auto") == "denied"


async def test_examples(project):
    program = RuleSpec("run_command(wc -l *)", ("wc -l a", "CI=1 wc -l"), ("wc a", "PATH=. wc -l"))
    host = RuleSpec("web_fetch(*.example.org)", ("a.example.org", "https://a.example.org:8/x"), ("a.org",))
    inside = RuleSpec("run_command(rm *)", ("sh -c 'rm x'",), ("echo rm",))
    assert await outcome(project, call("wc -l"), allow=[program, host], deny=[inside]) == "allowed"


@pytest.mark.parametrize(
    ("rule", "problem"),
    [
        ("web_fetch(https://example.org/a)", "no scheme, port or path"),
        ("web_fetch(example.org:8080)", "no scheme, port or path"),
        ("web_fetch(ex*.org)", "no scheme, port or path"),
        ("run_command(A=1 x)", r"write A=\*"),
        (RuleSpec("run_command(x *)", ("y",)), "does not match its example"),
        (RuleSpec("run_command(x *)", ("x '",)), "example that is not valid"),
        (RuleSpec("web_fetch(a.org)", not_match=("http://a.org/",)), "in its not_match"),
    ],
)
async def test_rules_that_are_not_valid(project, rule, problem):
    with pytest.raises(UsageError, match=problem):
        await project.rules(deny=[rule])
