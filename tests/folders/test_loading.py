from pathlib import Path
from types import SimpleNamespace

import pytest

from ports.agents import CompactionStyle
from ports.errors import UsageError
from tests.folders.support import SECRET

SCRIPT = "#!/bin/sh\n"


async def test_includes_start_at_the_folder_and_come_once(ws):
    agent = await ws.load(
        {
            "AGENTS.md": "See @/notes/a.md. And (@../shared.md) @./b @AGENTS.md",
            "notes/a.md": "A @b\r\n".encode("utf-16"),
            "b": "B @notes/a.md",
            "../shared.md": "S",
        }
    )
    assert agent.instructions == (
        "See A B <!-- notes/a.md is already included -->. And (S) "
        "<!-- ./b is already included --> <!-- AGENTS.md is already included -->"
    )
    assert agent.warnings == ()


async def test_addresses_and_decorators_stay_text(ws):
    text = "ana@example.org a.b-@notes.md @property @app.route('/') @app.json() @types/node @tools @... @"
    agent = await ws.load({"AGENTS.md": text, "notes.md": "N", "tools/x": ""})
    assert (agent.instructions, agent.warnings) == (text, ())


async def test_the_eleventh_level_is_raw(ws):
    agent = await ws.load({"AGENTS.md": "@n1", **{f"n{n}": f"{n} @n{n + 1}" for n in range(1, 14)}})
    assert agent.instructions == "1 2 3 4 5 6 7 8 9 10 11 @n12"


@pytest.mark.parametrize(
    "name",
    ["gone.md", ".env", "../bo/.env", "runtime.json", "key", "out", "../../private.md", "../hidden.md"],
)
async def test_an_include_that_is_left_out_is_reported(ws, name):
    secrets = dict.fromkeys([".env", "../bo/.env", "../hidden.md"], f"KEY={SECRET}")
    links = {"key": Path(".env"), "out": ws.private}
    rules = SimpleNamespace(may_read=lambda path: "hidden" not in path)
    files = {"AGENTS.md": f"One\n@{name} two", "runtime.json": {"apiKey": SECRET}, **secrets, **links}
    agent = await ws.load(files, rules)
    assert agent.instructions.startswith(f"One\n<!-- {name} is not included")
    [warning] = agent.warnings
    assert f"AGENTS.md, line 2: @{name} is left out" in warning
    assert SECRET not in agent.instructions + warning


async def test_includes_are_bounded_and_a_long_line_is_fine(ws):
    agent = await ws.load({"AGENTS.md": "@a @b", "a": "a" * 1_500_000, "b": "b" * 1_500_000})
    assert agent.instructions == "a" * 1_500_000 + " <!-- b is not included: it is too long -->"


async def test_instructions_that_lead_out_need_trust(ws):
    with pytest.raises(UsageError, match=f"agentd trust {ws.folder}"):
        await ws.load({"AGENTS.md": ws.private})
    await ws.trust()
    assert SECRET in (await ws.load()).instructions


async def test_other_sources_of_instructions(ws):
    ws.put({"../bo/session.jsonl": "", "../cy/AW_AGENTS.md": "---\nagent_id: cy\n---\n\nBe Cy.\n"})
    assert (await ws.load(name="bo")).instructions == "You are the agent bo."
    assert (await ws.load(name="cy")).instructions == "Be Cy."


async def test_dotenv(ws):
    lines = [
        "# A=comment",
        "export A = one two # three",
        r'B="x\n\"y\" \u00e9 \d" # z',
        r"C='$A \n # kept'",
        "D=a#b=c",
        "E= # nothing",
        "no equals",
        f'F="{SECRET}',
    ]
    agent = await ws.load({".env": "\r\n".join(lines).encode("utf-8-sig"), "../.env": "A=root\nR=root"})
    assert agent.env == {
        "A": "one two",
        "B": 'x\n"y" é \\d',
        "C": r"$A \n # kept",
        "D": "a#b=c",
        "E": "",
        "R": "root",
    }
    assert agent.warnings == (f"{ws.folder}/.env, line 8: the quotes do not enclose the value; skipped",)


async def test_a_python_environment_is_no_dotenv(ws):
    assert (await ws.load({"../.env/pyvenv.cfg": "home = /usr"})).env == {}


@pytest.mark.parametrize(
    "runtime",
    [
        {"apiKey": "${GEMINI_API_KEY}"},
        {},
        {"endpoint": "http://127.0.0.1/v1", "extraHeaders": {"Authorization": "Bearer $GEMINI_API_KEY"}},
        {"apiKey": SECRET},
    ],
)
async def test_commands_do_not_get_the_models_key(ws, runtime):
    ws.environ["OPENAI_API_KEY"] = "the-operators-key"
    env = f"GEMINI_API_KEY={SECRET}\nCOPY=Bearer {SECRET}\nTHEIRS=the-operators-key\nTOKEN=kept"
    assert (await ws.load({".env": env, "runtime.json": runtime})).env == {"TOKEN": "kept"}


async def test_commands(ws):
    ws.environ["PATH"] = str(ws.top / "bin")
    agent = await ws.load(
        {
            **dict.fromkeys(["tools/a/same", "tools/b/same", "../shared/s", "../../bin/mine"], SCRIPT),
            "../../elsewhere": SCRIPT,
            "tools/README": "Not executable.",
            "tools/cycle": Path("."),
            "tools/shared": Path("../../shared"),
            "tools/sh": Path("/bin/sh"),
            "tools/mine": ws.top / "bin/mine",
            "tools/stray": ws.top / "elsewhere",
        }
    )
    assert agent.commands == {
        "mine": str(ws.top / "bin/mine"),
        "s": str(ws.root / "shared/s"),
        "same": str(ws.folder / "tools/b/same"),
        "sh": str(Path("/bin/sh").resolve()),
    }
    assert ["tools/stray" in warning for warning in agent.warnings] == [True]


@pytest.mark.parametrize(
    ("text", "style", "warnings"),
    [
        ("Sum up.\n", CompactionStyle("Sum up."), 0),
        (
            "---\nappend-only: false\ncompact-pct: 75\ncompaction-notice: Cut.\n---\nSum up.",
            CompactionStyle("Sum up.", False, 75, "Cut."),
            0,
        ),
        ('---\ncompaction-notice: ""\n---\n', CompactionStyle(notice=""), 0),
        ("---\ncompaction-notice:\n---\n", CompactionStyle(notice=""), 0),
        ("---\ncompaction-notice: Note: cut\n---\n", CompactionStyle(notice="Note: cut"), 1),
        ("---\ncompact-pct: 101\nappend-only: maybe\n---\n", CompactionStyle(), 2),
        (b"\xff", CompactionStyle(), 1),
        (Path("../../private.md"), CompactionStyle(), 1),
    ],
)
async def test_compact_md(ws, text, style, warnings):
    agent = await ws.load({"COMPACT.md": text})
    assert agent.compaction == style
    assert ["COMPACT.md" in warning for warning in agent.warnings] == [True] * warnings
