"""Python plug-ins, found through real distribution metadata and run by the real container."""

import sys

import pytest

from agentd.api import Extensions, UsageError
from tests.plugins.support import EXAMPLES, load, results, write_files
from tests.support.embedded import FunctionTool
from tests.support.scripts import call, calls, write

MODULE = (
    (EXAMPLES / "agentd-example/agentd_example.py").read_text()
    + """
from agentd.api import AssistantMessage, HookOutcome, Judgement, ModelChoice, ModelInfo, Reply, Text, Usage

class Configured:
    def __init__(self, settings):
        self.name, self.settings = "configured", settings

class Says(Configured):
    async def check(self, action, workspace, mode):
        return Verdict(self.settings["outcome"], "", "I say so")

class Parrot(Configured):
    async def describe(self, name, cwd):
        return ModelInfo(ModelChoice(name), priced=False)

    async def reply(self, request, on_delta):
        return Reply(AssistantMessage((Text(self.settings["word"]),)), Usage())

class Strict(Configured):
    async def review(self, case, model):
        return Judgement("rejected", f"no {case.tool} today")

class Nudge(Configured):
    async def due(self, moment, history, last):
        return "Be brief." if moment.point == "pre_session" else None

class Veto(Configured):
    async def fire(self, moment):
        return HookOutcome(veto="Not today.") if moment.point == "pre_tool" else None

class Quits(CountWords):
    name = "quits"

    async def run(self, *arguments):
        raise SystemExit(2)

    check = review = due = fire = reply = run
    describe = Parrot.describe

def exits(settings):
    raise SystemExit("no licence")
"""
)


@pytest.fixture
def install(tmp_path, monkeypatch):
    def install(distribution="sample", **groups):
        listing = "".join(
            f"[agentd.{group}]\n" + "".join(f"{name} = sample:{target}\n" for name, target in entries.items())
            for group, entries in groups.items()
        )
        files = {
            "sample.py": MODULE,
            f"{distribution}-1.dist-info/METADATA": f"Name: {distribution}\nVersion: 1\n",
            f"{distribution}-1.dist-info/entry_points.txt": listing,
        }
        monkeypatch.syspath_prepend(folder := write_files(tmp_path / f"site-{distribution}", files))
        return folder

    yield install
    sys.modules.pop("sample", None)


def own(name, **settings):
    return {"plugins": {"settings": {name: settings}}}


async def test_a_tool_gets_its_settings_and_outlives_a_broken_neighbour(rig, install):
    install(tools={"count_words": "CountWords", "broken": "missing"})
    config = own("count_words", shortest=3) | {"policy": {"deny": ["broken"]}}
    await rig.run(calls(call("count_words", text="a big word")), "Done.", config=config)
    assert results(rig) == ["2"]
    [warning] = load(rig.home).warnings
    assert "the tool plug-in 'broken' of sample did not load (AttributeError" in warning


async def test_a_model_answers_under_its_provider_name(rig, install):
    install(models={"parrot": "Parrot"})
    result = await rig.run(config=own("parrot", word="Polly") | {"model": "parrot/one"})
    assert (result.status, result.text) == ("completed", "Polly")


async def test_a_judge_decides(rig, install):
    install(judges={"strict": "Strict"})
    await rig.run(calls(write("a")), "Done.", request={"mode": "auto-with-judge"})
    assert "no write_file today" in results(rig)[0]


async def test_a_reminder_speaks_and_a_hook_vetoes(rig, install):
    install(reminders={"nudge": "Nudge"}, hooks={"veto": "Veto"})
    await rig.run(calls(write("a")), "Done.")
    assert "Be brief." in "".join(rig.server.requests[0].user_texts)
    assert results(rig) == ["Denied: Not today."]


async def test_a_policy_denies_only_what_it_names(rig, install):
    install(policies={"lock_files": "LockFiles"})
    await rig.run(calls(write("uv.lock"), write("a")), "Done.")
    assert [path.name for path in rig.cwd.iterdir()] == ["a"]
    assert rig.stored("tool.decided")[0].verdict.by == "plugin:lock_files"


@pytest.mark.parametrize(
    ("settings", "mode", "outcome"),
    [
        ({"outcome": "allowed"}, "standard", "blocked"),
        ({"outcome": "ask"}, "readonly", "denied"),
        ({"outcome": "ask"}, "auto", "blocked"),
        ({"outcome": "denied"}, "standard", "denied"),
        ({}, "auto", "denied"),  # it raises
    ],
)
async def test_a_policy_can_only_tighten(rig, install, settings, mode, outcome):
    install(policies={"says": "Says"})
    request = {"mode": mode, "approver": "block"}
    result = await rig.run(calls(write("a")), "Done.", config=own("says", **settings), request=request)
    assert [denial.outcome for denial in result.denials] == [outcome]
    assert not (rig.cwd / "a").exists()


async def test_what_a_policy_asks_about_runs_once_approved(rig, install):
    install(policies={"says": "Says"})
    async with rig.open(calls(write("a")), "Done.", config=own("says", outcome="ask")) as agent:
        parked = await agent.run(approver="park")
        assert (parked.status, (rig.cwd / "a").exists()) == ("parked", False)
        await agent.decide_all("allow")
        await agent.until_stored("turn.ended")
    assert (rig.cwd / "a").exists()


@pytest.mark.parametrize("group", ["policies", "judges", "hooks"])
@pytest.mark.parametrize("target", ["missing", "exits", "Configured"])
def test_a_guard_that_does_not_load_stops_the_start(tmp_path, install, group, target):
    install(**{group: {"guard": target}})
    with pytest.raises(
        UsageError, match=r"'guard' of sample did not load.*add \"guard\" to plugins.disabled"
    ):
        load(tmp_path)
    for name in ("guard", "Sample"):
        assert load(tmp_path, plugins={"disabled": [name]}).warnings == []


@pytest.mark.parametrize("group", ["tools", "policies", "judges", "hooks", "reminders", "models"])
async def test_a_plug_in_that_exits_ends_no_daemon_and_allows_nothing(rig, install, group):
    install(**{group: {"count_words": "Quits"}})
    reply = calls(call("count_words", text="a") if group == "tools" else write("a"))
    request = {"models": {"model": "count_words/one"}, "judges": {"mode": "auto-with-judge"}}.get(group)
    result = await rig.run(reply, "Done.", request=request, config={"judge": {"on_error": "allow"}})
    said = result.error.message if result.error else results(rig)[0]
    assert ("PluginExited" in said, (rig.cwd / "a").exists()) == (True, False)


def test_it_tells_whether_a_guard_is_plugged_in(tmp_path, install):
    assert not load(tmp_path).has_guards
    assert load(tmp_path, Extensions(hooks=[object()])).has_guards
    install(policies={"says": "Says"})
    assert load(tmp_path).has_guards


def test_a_misspelt_group_is_not_passed_over(tmp_path, install):
    install(policy={"guard": "Says"})
    with pytest.raises(UsageError, match=r"agentd\.policy is none of"):
        load(tmp_path)
    assert load(tmp_path, plugins={"disabled": ["sample"]}).extensions.policies == {}


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"tools": {"bash": "CountWords"}}, "agentd's own both want to be the tool 'bash'"),
        ({"tools": {"theirs": "CountWords"}}, "the embedding program's both"),
        ({"tools": {"mcp__a__b": "CountWords"}}, "does not start with mcp_"),
        ({"models": {"openai": "Parrot"}}, "both want to be the model 'openai'"),
        ({"judges": {"a": "Strict", "b": "Strict"}}, "both want to be the judge"),
        ({"hooks": {"veto": "Veto"}}, "of other"),
        ({"policies": {"theirs": "Says"}}, "the embedding program's both want to be the policy"),
    ],
)
def test_a_clash_names_both_sides(tmp_path, install, groups, message):
    install("other", hooks={"veto": "Veto"})
    install(**groups)
    with pytest.raises(UsageError, match=message):
        load(tmp_path, Extensions(tools=[FunctionTool("theirs", None)], policies={"theirs": object()}))


def test_settings_for_an_absent_plug_in_get_a_warning(tmp_path, install):
    install(policies={"lock_files": "LockFiles"})
    [warning] = load(tmp_path, **own("lock_file", names=[])).warnings
    assert "did you mean 'lock_files'?" in warning


def test_the_working_directory_is_no_source_of_plug_ins(tmp_path, install, monkeypatch):
    folder = install(hooks={"veto": "Veto"})
    assert len(load(tmp_path).extensions.hooks) == 1
    monkeypatch.chdir(folder)
    assert load(tmp_path).extensions.hooks == []
