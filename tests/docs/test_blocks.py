"""Every fenced block goes through what would read it, or says here why nothing can."""

import configparser
import json
import subprocess
import tomllib
from importlib.metadata import EntryPoint

import msgspec
import pytest
import yaml

from adapters.common.front_matter import split_front_matter
from adapters.delegation.presets import _read as read_preset
from adapters.folders.dotenv import parse_dotenv
from adapters.judge.reading import read_ruling
from adapters.mcp.repository import RepositoryFiles
from adapters.memory import document
from adapters.plugins import entry_points
from adapters.skills.skill import read_skill
from adapters.skills.sources import Source
from agentd.api import Action
from agentd.config import check_servable, load_settings
from agentd.evaluation.cases import load_cases
from ports.turns import Result
from states.diagram import mermaid
from tests.docs import shell
from tests.docs.manual import BLOCKS, REPOSITORY, block
from tests.docs.test_commands import PARSER, example_calls
from tests.folders.support import Workspace
from tests.hooks.test_answers import outcome
from tests.mirror.support import Standing
from tests.notifications.conftest import receiver  # noqa: F401
from tests.support.scripts import bash

CHECKED = {}  # by a block's language and something that only it says: the test that reads it
ELSEWHERE = {
    ("sh", "journal.db-wal"): "tests/docs/test_walkthroughs.py",
    ("sh", "flock session.lock"): "tests/docs/test_walkthroughs.py",
    ("python", "RuntimeClient("): "tests/http/test_hosted.py",
    ("python", "serve_runtime("): "tests/http/test_hosted.py",
}
NOT_RUN = {
    ("lua", "avante"): "it needs Neovim and a plug-in",
    ("sh", "pipx inject"): "it needs pipx; `make test-install` installs that package",
    ("sh", "pipx install ."): "it installs; `make test-install` does so with pip",
    ("sh", "createuser"): "it needs the administrator of a PostgreSQL",
    ("sh", "pg_dump"): "it needs a PostgreSQL",
    ("sh", "usermod"): "it needs root",
    ("sh", "openssl rand -base64"): "it is another program's",
    ("sh", "nc -NU"): "it needs netcat; test_walkthroughs sends its request",
    ("sh", "make format"): "it runs these tests",
    ("sh", "make demo"): "tests/e2e/test_demo.py runs the demo",
    ("sh", "tests.surface.record"): "it writes in the repository",
    ("sh", "bench.compare"): "it takes minutes",
}
# What agentd prints, which is no part of the public surface and has ids and times in it.
SAMPLES = ("text",)


def reads(language, *sayings):
    """Gives the test each block's text."""

    def decorate(test):
        CHECKED.update({(language, saying): test for saying in sayings})
        return pytest.mark.parametrize("saying", sayings)(
            pytest.mark.parametrize("text", [language], indirect=True)(test)
        )

    return decorate


@pytest.fixture
def text(request, saying):
    return block(saying, request.param)


def of(language):
    """Those that no test reads by name."""
    named = [saying for kind, saying in (*CHECKED, *ELSEWHERE) if kind == language]
    return [one for one in BLOCKS if one.language == language and not any(said in one.text for said in named)]


def saved(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


@reads("python", 'session_id="nightly"', 'client.follow(turn["turn_id"])', "class SaysDone")
def test_a_program_runs_a_turn(text, site, monkeypatch, capsys):
    site.server.add(*["Hello."] * ("SaysDone" in text), "Hello. DONE")
    if "Client" in text:
        site.serve()
    for name, value in site.env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(site.cwd)
    exec(text, {})
    assert "completed Hello. DONE" in capsys.readouterr().out.splitlines()


@reads("python", "with ScriptedServer(")
def test_a_program_that_checks_itself_runs(text):
    exec(text, {})


@reads("python", "class LockFiles")
async def test_the_policy_plugin_asks(text):
    exec(text, names := {})
    check = names["LockFiles"]({}).check
    assert (await check(Action("write_file", writes=("/a.lock",)), None, "auto")).outcome == "ask"
    assert await check(Action("write_file", writes=("/a.py",)), None, "auto") is None


@reads("toml", "[project.entry-points")
def test_the_entry_point_is_in_a_group_that_is_loaded(text):
    [(group, entries)] = tomllib.loads(text)["project"]["entry-points"].items()
    [(name, value)] = entries.items()
    assert group in entry_points._BY_GROUP
    assert block(f"class {EntryPoint(name, value, group).attr}:")


@reads("mermaid", "stateDiagram")
def test_the_diagram_comes_from_the_table(text):
    assert text == mermaid() + "\n"


@reads("json", '"type": "result"')
def test_the_result_is_one(text):
    assert json.loads(msgspec.json.encode(msgspec.json.decode(text, type=Result))) == json.loads(text)


@reads("json", '"contextWindow"')
async def test_the_runtime_file_loads(text, tmp_path):
    workspace = Workspace(tmp_path.resolve())
    workspace.put({".env": "OPENROUTER_API_KEY=dummy"})
    assert "32000" in repr(await workspace.runtime(text))


@reads("json", '"type": "custom"', "/usr/local/bin/agentd", '"args": ["mcp"')
def test_another_programs_settings_start_a_real_command(text):
    [servers] = json.loads(text).values()
    assert callable(PARSER.parse_args(servers["agentd"]["args"]).command)


@reads("json", "db_server.py")
def test_a_repositorys_mcp_servers_load(text, tmp_path):
    saved(tmp_path, ".mcp.json", text)
    files = RepositoryFiles(tmp_path / "trust")
    files.trust(str(tmp_path))
    found, _ = files.around(str(tmp_path))
    assert (found.servers.keys(), found.warnings) == (json.loads(text)["mcpServers"].keys(), [])


@reads("json", '{"veto"')
def test_a_hooks_answer_is_understood(text):
    assert {"veto": outcome(text).veto, "context": outcome(text).context} == json.loads(text)


@reads("json", '{"decision"')
def test_a_judges_ruling_is_understood(text):
    assert read_ruling(text, {}).reason == json.loads(text)["reason"]


@reads("json", '"first_intent"')
def test_a_judges_case_loads(text, tmp_path):
    assert len(load_cases(saved(tmp_path, "cases.jsonl", text))) == 1


@reads("json", '"functionCall"')
async def test_the_session_file_is_taken_in_whole(text, tmp_path):
    standing = Standing(tmp_path)
    synced = await standing.take_in(*text.encode().splitlines())
    assert (len(standing.history), list(synced.warnings)) == (len(text.splitlines()), [])


@reads("json", '"retry_after"')
async def test_the_script_plays(text, rig):
    saved(rig.cwd, "notes.txt", "buy milk")
    assert (await rig.run(*json.loads(text))).text == json.loads(text)[-1]["text"]


@reads("json", '"approvals_waiting"')
async def test_a_notification_has_those_fields(text, rig, receiver):  # noqa: F811
    async with rig.open(bash("make deploy"), config=receiver.config()) as agent:
        await agent.run(mode="standard", approver="park")
        [post] = await receiver.got(1)

    def keys(message):
        return [set(one) for one in (message, message["data"], *message["data"]["approvals"])]

    assert keys(json.loads(text)) == keys(post.json)


@reads("markdown", "name: release")
def test_the_skill_loads(text, tmp_path):
    path, warnings = saved(tmp_path, "SKILL.md", text), []
    skill, _ = read_skill(str(path), Source(str(tmp_path), str), warnings)
    assert (skill.name, warnings) == ("release", [])


@reads("markdown", "name: reviewer")
def test_the_preset_loads(text, tmp_path):
    preset = read_preset(str(saved(tmp_path, "any.md", text)), warnings := [])
    assert (preset.description, warnings) == (split_front_matter(text, "").fields["description"], [])
    assert {"read_file", "bash"} <= set(preset.role.tools)


@reads("markdown", "<!-- fact:")
def test_the_memory_has_a_fact(text):
    assert len(document.facts(text)) == 1


@reads("sh", "taken \\literally", "AGENT2AGENT=")
def test_the_variables_load(text):
    variables, warnings = parse_dotenv(text, ".env")
    assert (len(variables), warnings) == (len(shell.lines(text)), [])


@reads("yaml", "scrape_configs")
def test_prometheus_is_sent_to_the_address_that_the_page_serves(text):
    [job] = yaml.safe_load(text)["scrape_configs"]
    assert job["static_configs"][0]["targets"] == [tomllib.loads(block("/metrics", "toml"))["http"]["listen"]]


@pytest.mark.parametrize("example", of("toml"), ids=str)
def test_a_config_loads(example, tmp_path, monkeypatch):
    monkeypatch.setenv("AGENTD_CONFIG", str(saved(tmp_path, "config.toml", example.text)))
    check_servable(load_settings())


@pytest.mark.parametrize("example", of("ini"), ids=str)
def test_a_drop_in_is_for_a_service(example):
    unit = configparser.ConfigParser()
    unit.read_string(example.text)
    assert unit.sections() == ["Service"]


def test_every_shell_block_is_valid():
    wrong = [
        str(one)
        for one in BLOCKS
        if one.language == "sh" and subprocess.run(["sh", "-n"], input=one.text, text=True).returncode
    ]
    assert wrong == []


def test_every_block_is_accounted_for():
    """A new one needs a test above, or a reason."""
    named = (*CHECKED, *ELSEWHERE, *NOT_RUN)
    assert [
        str(one)
        for one in BLOCKS
        if one.language not in ("toml", "ini", *SAMPLES)
        and not example_calls(one)  # which test_commands parses
        and not any(language == one.language and saying in one.text for language, saying in named)
    ] == []


def test_no_excuse_outlives_its_block():
    for language, saying in (*ELSEWHERE, *NOT_RUN):
        block(saying, language)
    for (_, saying), test in ELSEWHERE.items():
        assert f'"{saying}"' in (REPOSITORY / test).read_text()
