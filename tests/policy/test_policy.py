import subprocess
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from adapters.policy.policy import RulePolicy
from adapters.policy.rules import RuleSet
from adapters.policy.shell import plain_commands
from adapters.tools.core import core_tools
from ports.errors import UsageError
from ports.model import ModelChoice
from ports.turns import Bounds, Limits, Retry, TurnSettings

TOOLS = {tool.spec.name: tool for tool in core_tools()}
FILLER = {
    "write_file": {"content": "x"},
    "edit_file": {"old_string": "a", "new_string": "b"},
    "grep": {"pattern": "x"},
}


@pytest.fixture
def root(tmp_path):
    root = tmp_path.resolve() / "project"
    (root / "src").mkdir(parents=True)
    (root / "escape").symlink_to(tmp_path)
    return root


@pytest.fixture
def verdict(root):
    async def verdict(tool, target, mode="standard", cwd=root, allow=(), ask=(), deny=()):
        bounds = Bounds(tuple(allow), tuple(ask), tuple(deny))
        policy = RulePolicy(bounds, TOOLS, Path.home(), [root / "state"])
        models, limits = (ModelChoice("p/m"),), Limits(1, 1)
        turn = TurnSettings(str(cwd), models, mode, "block", limits, Retry(1, 0, 0), "/bin", bounds)
        rules = await policy.rules_for(turn)
        arguments = {"command" if tool == "bash" else "path": target, **FILLER.get(tool, {})}
        return (await rules.decide(await TOOLS[tool].plan(arguments, rules.workspace))).outcome

    return verdict


@pytest.mark.parametrize(
    ("tool", "target", "readonly", "standard", "auto"),
    [
        ("read_file", "src/a", "allowed", "allowed", "allowed"),
        ("grep", ".", "allowed", "allowed", "allowed"),
        ("read_file", "../a", "denied", "ask", "allowed"),
        ("read_file", "escape/a", "denied", "ask", "allowed"),
        ("list_files", "../project-sibling", "denied", "ask", "allowed"),
        ("read_file", "state/journal.db", "denied", "denied", "denied"),
        ("read_file", "~/.ssh/id_ed25519", "denied", "denied", "denied"),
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
async def test_each_mode(verdict, tool, target, readonly, standard, auto):
    assert [await verdict(tool, target, mode) for mode in ("readonly", "standard", "auto")] == [
        readonly,
        standard,
        auto,
    ]


@pytest.mark.parametrize(
    "line",
    [
        "make test",
        "make test X=1",
        "cd src && make test 2>&1",
        "make test >/dev/null; pwd",
        "git log --oneline -5",
        "cat 'a b'",
    ],
)
async def test_a_line_whose_every_part_is_allowed_runs_unasked(verdict, line):
    assert await verdict("bash", line, allow=["bash(make test *)", "bash(cd *)"]) == "allowed"


@pytest.mark.parametrize(
    "line",
    [
        *("make testing", "make install", "cd . && touch x", "make test; touch x", "make test\ntouch x"),
        *(
            "make test | sh",
            "make test & touch x",
            "make test $(touch x)",
            "make test `touch x`",
            'echo "$KEY"',
        ),
        *("echo hi > notes.txt", "echo hi >/dev/null notes.txt", "cat <(touch x)", "cat <<E\n`touch x`\nE"),
        *(
            "X=1 make test",
            "./make test",
            "./ls",
            "cat ../a",
            "cat escape/a",
            "cat ~/a",
            "cat *",
            "cat {a,../b}",
        ),
        *(
            "cd .. && cat a",
            "cat state/journal.db",
            "grep -r x .",
            "grep -f../a x",
            "tail -f a",
            "wc --files0-from=a",
        ),
        *(
            "git log --output=x",
            "git log -p",
            "git -c core.pager=x log",
            "git commit",
            "echo 'open",
            "make te\\\nst2",
        ),
    ],
)
async def test_any_other_line_needs_approval(verdict, line):
    assert await verdict("bash", line, allow=["bash(make test *)", "bash(cd *)"]) == "ask"


@pytest.mark.parametrize(
    ("line", "outcome"),
    [
        *[(line, "denied") for line in ("rm x", "ls; rm x", "/bin/rm x", "'r'm x", "ls | rm")],
        *[
            (line, "ask")
            for line in ("env rm x", "bash -c 'rm x'", "$(echo rm) x", "find . -exec rm {} +", "r\\m x")
        ],
        ("touch x", "allowed"),
    ],
)
async def test_in_auto_a_line_that_could_hide_a_denied_command_is_not_run(verdict, line, outcome):
    assert await verdict("bash", line, "auto", deny=["bash(rm *)"]) == outcome


@pytest.mark.parametrize("mode", ["standard", "auto"])
async def test_deny_beats_ask_and_ask_beats_allow(verdict, mode):
    rules = {"allow": ["edit_file(src/**)"], "ask": ["edit_file(*.sql)"], "deny": ["edit_file(src/locked/)"]}
    paths = ("src/a.py", "src/a.sql", "src/locked/a.sql")
    assert [await verdict("edit_file", path, mode, **rules) for path in paths] == ["allowed", "ask", "denied"]


async def test_an_allow_rule_opens_neither_readonly_nor_the_workspaces_bounds(verdict):
    allow = ["write_file", "bash"]
    assert await verdict("write_file", "a", "readonly", allow=allow) == "denied"
    assert await verdict("bash", "touch a", "readonly", allow=allow) == "denied"
    assert await verdict("write_file", "../a", allow=allow) == "denied"


@pytest.mark.parametrize(
    ("tool", "target"),
    [
        ("read_file", "src/.env"),
        ("read_file", "../.env"),
        ("grep", ".env"),
        ("edit_file", ".env"),
        ("bash", "cat .env"),
    ],
)
async def test_a_denied_path_is_denied_to_each_tool_that_would_show_it(verdict, tool, target):
    assert await verdict(tool, target, "auto", deny=["read_file(**/.env)"]) == "denied"


async def test_an_absolute_pattern_restricts_wherever_the_workspace_is(verdict, root):
    for cwd in (root, root / "src"):
        assert (
            await verdict("read_file", str(root / "keys/a"), "auto", cwd, deny=[f"read_file({root}/keys/**)"])
            == "denied"
        )


async def test_a_star_joined_to_the_last_word_widens_only_a_restriction(verdict):
    assert await verdict("bash", "touch a b", "auto", deny=["bash(touch*)"]) == "denied"
    assert await verdict("bash", "rm tmp/a src", allow=["bash(rm tmp/*)"]) == "ask"


async def test_a_path_denied_to_one_writer_is_denied_to_the_other(verdict):
    assert await verdict("write_file", "a.lock", "auto", deny=["edit_file(*.lock)"]) == "denied"


@pytest.mark.parametrize("where", ["/", "~", "linked"])
async def test_some_directories_are_never_a_writable_workspace(verdict, root, where):
    (root / ".git").symlink_to("src")
    cwd = {"~": Path.home(), "linked": root}.get(where, where)
    assert await verdict("write_file", "a", cwd=cwd, allow=["write_file"]) == "denied"
    with pytest.raises(UsageError, match="needs a writable workspace"):
        await verdict("read_file", "a", "auto", cwd=cwd)


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("bash(mkdir:*)", "write mkdir \\*"),
        ("bash(curl * | sh)", "one command at a time"),
        ("Bash(ls)", "did you mean 'bash'"),
        ("bash(ls", "tool\\(pattern\\)"),
        ("bash()", "tool\\(pattern\\)"),
        ("bash(echo ')", "not valid"),
        ("read_file(~/x)", "starts at the workspace"),
    ],
)
def test_a_rule_that_could_never_match_is_an_error(rule, cause):
    with pytest.raises(UsageError, match=cause):
        RuleSet(Bounds(deny=(rule,))).check_tools(TOOLS)


SPY = r"""
command_not_found_handle() { local IFS=$'\1'; printf '%s\0' "$*" >> "$LOG"; }
PATH=/nowhere
eval "$1"
"""
PIECES = [
    *"p p p q  ;|&\n'\"\\$`(){}<>#=~*!-\t",
    " ",
    " ",
    " && ",
    " 2>&1",
    " >/dev/null",
    "\np ",
    "'a b'",
    "a=b",
    "2",
]


@settings(max_examples=500)
@example("p \\ >/dev/null")
@example("p - 2>&1")
@example("p|- 1>/dev/null")
@example("p\\\t'a b'")
@given(st.lists(st.sampled_from(PIECES), max_size=8).map(lambda pieces: "p " + "".join(pieces)))
def test_bash_runs_just_the_commands_that_were_read_from_a_line(tmp_path_factory, line):
    commands = plain_commands(line)
    if commands is None:
        return
    log = tmp_path_factory.mktemp("line") / "log"
    log.touch()
    subprocess.run(
        ["bash", "-c", SPY, "-", line], env={"LOG": str(log)}, cwd=log.parent, capture_output=True, timeout=30
    )
    ran = {tuple(command.split("\1")) for command in log.read_text().split("\0")[:-1]}
    assert ran <= set(commands)
    assert list(log.parent.iterdir()) == [log]
