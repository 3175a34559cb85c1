import math

import pytest

from adapters.tools.run_command import RunCommand
from ports.agents import Agent
from ports.sandbox import Exit, Workspace
from ports.tools import Action, ToolOutput
from tests.sandbox.support import processes_with, unique_sleep, working_sandbox
from tests.scratchpad.support import Desk, handle_in, macro

TIMEOUT = "WACKYPUB_COMMAND_TIMEOUT_SECONDS"


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)


def install(desk, script, timeout=None, name="do", **agent):
    path = desk.agent / name
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    desk.tools["run_command"] = RunCommand(
        Agent(desk.place, "", commands={"do": str(path)}, **agent), timeout
    )
    return desk.tools["run_command"]


async def do(desk, *args, **more):
    return await desk.call("run_command", command="do", args=list(args), **more)


async def test_the_plan_names_the_program_and_its_variables(desk):
    tool = install(desk, "")
    action = await tool.plan(
        {"command": "do", "args": ["a b", "", 3], "env": {"B": "1", "A": 2}}, Workspace("/")
    )
    assert action == Action("run_command", program=("do", "a b", "", "3"), env=("A", "B"))
    assert tool.spec.description.endswith("Commands: do")


def test_a_description_of_many_commands_is_bounded(desk):
    commands = {f"command-{n}\n": "/bin/true" for n in range(5000)}
    description = RunCommand(Agent(desk.place, "", commands=commands), None).spec.description
    assert (len(description) < 4300, description[-5:], "\n" in description) == (True, " more", False)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"command": "doo"}, "did you mean 'do'"),
        ({"command": "/bin/sh"}, "no command"),
        ({"args": ["a\0"]}, "NUL"),
        ({"args": ["x" * 131_072]}, "Use stdin"),
        ({"env": ["A=1"]}, "object of strings"),
        ({"env": {"A": None}}, "object of strings"),
        ({"env": {"A=B": "1"}}, "illegal name"),
    ],
)
async def test_bad_arguments_are_explained(desk, arguments, complaint):
    install(desk, "")
    assert complaint in await desk.error("run_command", **{"command": "do", **arguments})


@pytest.mark.parametrize("kind", ["off", "bubblewrap", "landlock"])
async def test_it_runs_in_the_agents_folder_with_no_shell_and_layered_variables(desk, kind):
    desk.set(sandbox=await working_sandbox(kind), env={**desk.context.env, "A": "1", "B": "1", "C": "1"})
    script = 'pwd; echo "$1" $A $B $C $AGENTD_WORKSPACE; cat; echo warning >&2'
    install(desk, script, env={"B": "2", "C": "2", "AGENTD_WORKSPACE": "/"})
    assert await do(desk, "$(id) *", env={"C": "3"}) == ToolOutput(
        f"<STDOUT>{desk.agent}\n$(id) * 1 2 3 {desk.root}\n</STDOUT>\n<STDERR>warning\n</STDERR>"
    )


async def test_only_a_trusted_path_reveals_what_it_names(desk, tmp_path):
    (inner := tmp_path.resolve() / "hidden/inner").mkdir(parents=True)
    (inner / "file").touch()
    workspace = Workspace(str(desk.root), hidden=(str(inner.parent),))
    desk.set(sandbox=await working_sandbox("bubblewrap"), workspace=workspace)
    script, env = 'echo "$PATH"; test -e "$PATH/file" && echo seen; true', {"PATH": str(inner)}
    install(desk, script)
    assert (await do(desk, env=env)).text == f"<STDOUT>{inner}\n</STDOUT>"
    install(desk, script, env=env)
    assert (await do(desk)).text == f"<STDOUT>{inner}\n</STDOUT>"
    install(desk, script, env=env, trusted=True)
    assert (await do(desk)).text == f"<STDOUT>{inner}\nseen\n</STDOUT>"
    install(desk, script, name="a=b")
    assert "PATH cannot be set" in await desk.error("run_command", command="do", args=["true"], env=env)


@pytest.mark.parametrize("has_scratchpad", [True, False])
async def test_a_failure_keeps_both_streams(desk, has_scratchpad):
    desk.set(scratchpad=desk.pad if has_scratchpad else None)
    install(desk, "cat; printf bad >&2; exit 4")
    expected = ToolOutput("<STDOUT>in</STDOUT>\n<STDERR>bad</STDERR>\n[Exit code 4]", is_error=True)
    assert await do(desk, stdin="in") == expected


async def test_a_stream_over_4000_bytes_goes_to_the_scratchpad(desk):
    install(desk, "printf %4000s a; printf %4001s z >&2")
    out, errors = (await do(desk)).text.split("\n<STDERR>")
    assert out == f"<STDOUT>{'a':>4000}</STDOUT>"
    assert errors.endswith(" z</STDERR>")
    assert desk.files() == [f"{handle_in(errors)}-1-run_command.txt"]


async def test_two_long_streams_fit_a_small_room(desk):
    desk.set(room=1500)
    install(desk, "seq 9999; seq 9999 >&2; exit 1")
    assert len((await do(desk)).text) <= 1500
    assert len(desk.files()) == 2


async def test_binary_data_passes_from_one_command_to_the_next(desk):
    install(desk, "cat")
    data = bytes(range(256)) * 2000
    text = (await do(desk, stdin=macro(await desk.add(data)))).text
    assert await desk.content(handle_in(text)) == data


async def test_macros_in_arguments_need_the_policy_to_allow_what_they_become(desk):
    install(desk, 'printf %s "$1"; touch ran')
    argument, asked, verdict = "--name=" + macro(await desk.add("a b\nc"), num_lines=1), [], False

    async def permits(action):
        asked.append(action.program)
        return verdict

    for given in (None, permits):
        desk.set(permits=given)
        assert "Not run" in await desk.error("run_command", command="do", args=[argument])
    assert (asked, (desk.agent / "ran").exists()) == ([("do", "--name=a b")], False)
    verdict = True
    assert (await do(desk, argument)).text == "<STDOUT>--name=a b</STDOUT>"
    for content, complaint in (("x" * 131_072, "over 131071 bytes"), ("x" * 30 + "\0", "NUL")):
        assert complaint in await desk.error(
            "run_command", command="do", args=[macro(await desk.add(content))]
        )


async def test_a_timeout_kills_the_group(desk):
    sleep = unique_sleep()
    install(desk, f"{sleep} | cat", timeout=0.2)
    output = await do(desk)
    assert (output.is_error, "Timed out after 0.2 seconds" in output.text) == (True, True)
    assert processes_with(sleep) == []


@pytest.mark.parametrize(
    ("config", "agents", "daemons", "seconds"),
    [
        (5, "6", "7", 5),
        (None, "6", "7", 6),
        (None, "", "7", 7),
        (None, "", "", 900),
        (None, "-1", "", math.inf),
    ],
)
async def test_where_the_timeout_comes_from(desk, monkeypatch, config, agents, daemons, seconds):
    class Recording:
        async def run(self, command, on_output):
            self.timeout = command.timeout
            return Exit(0)

    monkeypatch.setenv(TIMEOUT, daemons)
    desk.set(sandbox=Recording())
    install(desk, "", config, env={TIMEOUT: agents})
    await do(desk)
    assert desk.context.sandbox.timeout == seconds


async def test_a_timeout_that_is_no_number_is_named(desk):
    install(desk, "", env={TIMEOUT: "soon"})
    assert TIMEOUT in await desk.error("run_command", command="do")


async def test_a_command_that_has_gone_is_an_error(desk):
    install(desk, "")
    (desk.agent / "do").unlink()
    assert "No such file" in await desk.error("run_command", command="do")
