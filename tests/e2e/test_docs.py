import re
import sys
from pathlib import Path

import pytest

from agentd.cli.parser import build_parser
from agentd.rpc.protocol import METHODS
from ports.records import EVENT_TYPES

REPOSITORY = Path(__file__).parents[2]


def page(name):
    return (REPOSITORY / name).read_text()


@pytest.mark.parametrize(
    ("name", "script"),
    [
        ("README.md", ["Hello. DONE"]),
        ("docs/protocol.md", ["Hello. DONE"]),
        ("docs/architecture.md", ["Hello.", {"expect": "End your answer", "text": "Hello. DONE"}]),
    ],
)
def test_the_python_example_runs(site, name, script):
    site.serve()
    site.server.add(*script)
    [example] = re.findall(r"```python\n(.*?)```", page(name), re.DOTALL)
    site.command = [sys.executable]
    assert site.agentd("-c", example).stdout == "completed Hello. DONE\n"


def test_every_method_and_event_is_documented():
    assert [name for name in (*METHODS, *EVENT_TYPES) if f"`{name}`" not in page("docs/protocol.md")] == []


def test_every_command_and_every_flag_of_run_is_documented(capsys):
    with pytest.raises(SystemExit):
        build_parser().parse_args(["run", "--help"])
    flags = set(re.findall(r"--[a-z-]+", capsys.readouterr().out))
    commands = re.findall(r"^    (\w+)", build_parser().format_help(), re.MULTILINE)
    assert {"--session", "serve"} <= {*flags, *commands}
    assert [name for name in (*flags - {"--help"}, *commands) if f"`{name}" not in page("docs/cli.md")] == []


def test_every_link_between_pages_leads_somewhere():
    for source in [REPOSITORY / "README.md", *(REPOSITORY / "docs").rglob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", source.read_text()):
            target = (source.parent / path if path else source).read_text(errors="replace")
            headings = re.findall(r"^#+ (.*)", target, re.MULTILINE)
            anchors = [re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-")) for heading in headings]
            assert anchor in ["", *anchors], (source, anchor)
