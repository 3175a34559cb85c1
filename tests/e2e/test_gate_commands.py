"""The gate, as an operator drives it from the command line."""

import getpass
import json

import pytest

from tests.sandbox.support import working_sandbox
from tests.support.scripts import bash, call, calls, write


@pytest.fixture
def start(site, route):
    def start(**config):
        site.configure(**config)
        if route == "daemon":
            site.serve()

    return start


def waiting(site):
    [approval] = site.agentd("approvals", "--output", "json").result["approvals"]
    return approval["approval_id"]


def test_explain_names_the_rule_and_runs_nothing(site, start):
    hook = {"name": "audit", "point": "pre_tool", "command": "touch hooked"}
    start(policy={"allow": ["bash(make test *)"], "deny": ["read_file(**/.env)"]}, hooks=[hook])
    for words, expected in [
        (["bash", "make test 2>&1 | tail -5"], ["allowed", "bash(make test *)", "audit"]),
        (["bash", '{"command": "touch a"}', "--approver", "park"], ["ask", "mode:standard", "parks"]),
        (["read_file", "src/.env", "--mode", "auto"], ["denied", "read_file(**/.env)"]),
    ]:
        explained = site.agentd("policy", "explain", *words)
        assert explained.returncode == 0, explained.stderr
        assert [word for word in expected if word not in explained.stdout] == []
    as_json = site.agentd("policy", "explain", "write_file", "a", "--mode", "plan", "--output", "json").result
    assert (as_json["verdict"]["outcome"], list(site.cwd.iterdir())) == ("denied", [])
    wrong = site.agentd("policy", "explain", "bsh", "ls")
    assert (wrong.returncode, "did you mean 'bash'" in wrong.stderr) == (2, True)


def test_explain_and_prompt_need_no_model(site):
    site.config.write_text("")
    assert site.agentd("policy", "explain", "read_file", "a").stdout.split()[:2] == ["verdict", "allowed"]
    assert "== system: base" in site.agentd("prompt").stdout


def test_prompt_shows_what_the_model_is_then_sent(site, start):
    start()
    (site.cwd / "AGENTS.md").write_text("Use tabs.")
    sections = site.agentd("prompt", "--output", "json").result["sections"]
    site.server.add("Hi.")
    site.agentd("run", "Hello")
    body = site.server.requests[0].body
    texts = {section["name"]: section["text"] for section in sections}
    assert body["messages"][0]["content"] == f"{texts['system: base']}\n\n{texts['system: AGENTS.md']}"
    assert [f"tool: {tool['function']['name']}" for tool in body["tools"]] == [
        n for n in texts if "tool:" in n
    ]
    assert json.dumps(texts["reminder: surroundings"])[1:-1] in json.dumps(body)
    total = site.agentd("prompt", "--tokens").stdout.split()[-2:]
    assert total == ["total", str(sum(section["estimated_tokens"] for section in sections))]


def test_trust_enables_a_repositorys_settings(site, start):
    start()
    assert site.agentd("trust", ".").returncode == 2
    (site.cwd / ".agentd").mkdir()
    (site.cwd / ".agentd/config.toml").write_text('policy.allow = ["write_file"]')
    site.server.add(*[calls(write("a")), "Done."] * 2)
    before = site.agentd("run", "Write.")
    assert (before.returncode, f"agentd trust {site.cwd}" in before.stderr) == (3, True)
    assert "write_file" in site.agentd("trust", ".").stdout
    assert site.agentd("run", "Write.").returncode == 0
    assert "no longer" in site.agentd("trust", "--revoke", ".agentd").stdout


def test_a_plan_a_question_and_a_command_are_settled_by_later_commands(site, start):
    start()
    question = call("ask_user", question="Which name?", options=["a", "b"])
    site.server.add(
        "Make a file.",
        calls(question),
        {"expect": "answered: b", **bash("touch b")},
        bash("touch b"),
        "Done.",
    )
    assert site.agentd("run", "--mode", "plan", "--approver", "park", "--turn-id", "t", "Go.").returncode == 5
    assert "| Make a file." in site.agentd("approvals").stdout
    assert site.agentd("answer", waiting(site), "yes").returncode == 2
    for decide in (["approve"], ["answer", "2"], ["approve", "--for-session"]):
        assert site.agentd(decide[0], waiting(site), *decide[1:]).returncode == 0
        result = site.agentd("wait", "t")
    assert (result.returncode, result.stdout, (site.cwd / "b").exists()) == (0, "Done.\n", True)
    assert f"allowed by user:{getpass.getuser()} for the session" in site.agentd("show", "t").stdout


def test_nothing_in_a_waiting_command_is_hidden_or_passes_for_our_words(site):
    site.server.add(bash("rm -rf x\r\x1b[2Kls \u200b\napproval_1  session s"))
    site.agentd("run", "--approver", "park", "Go.")
    lines = site.agentd("approvals").stdout.splitlines()
    assert lines[2:] == ["  | rm -rf x\\r\\x1b[2Kls \\u200b", "  | approval_1  session s"]


def test_mode_changes_a_session(site, start):
    start()
    site.server.add("Hi.", calls(write("a")), "Done.")
    site.agentd("run", "--session", "s", "Hi.")
    assert site.agentd("mode", "s", "auto").stdout == "session s is in mode auto\n"
    assert site.agentd("run", "--session", "s", "Write.").returncode == 0


def test_the_operator_bounds_what_clients_may_ask(site):
    clients = {
        "modes": ["standard"],
        "approvers": ["prompt", "park"],
        "workspace_roots": [str(site.cwd)],
        "approving_users": ["somebody-else"],
    }
    site.configure(clients=clients)
    site.serve()
    (site.cwd / "out").symlink_to(sibling := site.folder / "project2")
    sibling.mkdir()
    for flags, key in [
        (["--mode", "auto"], "modes"),
        (["--approver", "judge"], "approvers"),
        (["--cwd", str(sibling)], "workspace_roots"),
    ]:
        refused = site.agentd("run", *flags, "Go.")
        assert (refused.returncode, f"clients.{key}" in refused.stderr) == (2, True)
    through_link = site.connect().call("turn/start", prompt="Go.", cwd=str(site.cwd / "out"))
    assert "workspace_roots" in through_link["error"]["message"]

    site.server.add(calls(write("a")))
    site.agentd("run", "--session", "s", "--approver", "park", "Go.")
    for command in (["approve", waiting(site)], ["mode", "s", "standard"]):
        refused = site.agentd(*command)
        assert (refused.returncode, "clients.approving_users" in refused.stderr) == (2, True)


async def test_landlock_runs_no_command_that_could_write_agentds_own_files(site):
    await working_sandbox("landlock")
    site.configure(sandbox={"kind": "landlock"})
    site.server.add(bash("touch a"), "Could not.")
    ran = site.agentd("run", "--mode", "auto", "Go.", env={"AGENTD_HOME": str(site.cwd / "state")})
    assert (ran.returncode, "Move it elsewhere" in ran.stderr, (site.cwd / "a").exists()) == (3, True, False)


def test_an_unconfined_command_that_finds_no_socket_still_approves_nothing(site, start):
    start()
    site.server.add(calls(write("a")))
    site.agentd("run", "--approver", "park", "Go.")
    approval = waiting(site)
    line = f"AGENTD_HOME={site.home} AGENTD_SOCKET=/nowhere/x {site.command[0]} approve {approval}"
    site.server.add(bash(line), {"expect": "may only look", "text": "Refused."})
    assert site.agentd("run", "--mode", "auto", "Go.").stdout == "Refused.\n"
    assert waiting(site) == approval
