import re
import shlex

import pytest

from agentd.cli.agents import verb_first
from agentd.cli.commands import parsers_under
from agentd.cli.parser import build_parser
from agentd.cli.request import start_params

PARSER = build_parser()
COMMANDS = {parser.prog: parser for parser in parsers_under(PARSER)}
# By the first word of their summaries. These print a document, which has one form.
_SHOWS = re.compile(r"(List|Report|Print|Describe|Show|Say|Search)\b")
_DOCUMENTS = (
    "agentd schema",
    "agentd completion",
    "agentd agent read-session",
    "agentd agent scratchpad read",
)


def words_of(line):
    """Those that a shell would give agentd."""
    words = shlex.split(line)
    words = words[words.index("agentd") + 1 :]
    return words[: next((n for n, word in enumerate(words) if word in ("<", ">", "|", "&&")), None)]


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example_that_parses(name):
    example = re.search(r"^example:\n  (.+)", COMMANDS[name].format_help(), re.MULTILINE)
    assert example
    assert name in example[1]
    assert callable(PARSER.parse_args(verb_first(words_of(example[1]))).command)


def test_every_listing_has_json():
    listings = {
        name: parser
        for name, parser in COMMANDS.items()
        if parser.get_default("command") and _SHOWS.match(parser.description) and name not in _DOCUMENTS
    }
    assert {"agentd sessions", "agentd usage", "agentd plugin list"} <= listings.keys()
    assert [
        name for name, parser in listings.items() if not re.search(r"--output \S*json", parser.format_help())
    ] == []


def test_the_first_page_has_every_command_once_and_fits_a_terminal():
    page = PARSER.format_help()
    listed = re.findall(r"^    (\w+)", page, re.MULTILINE)
    assert sorted(listed) == sorted(name.split()[1] for name in COMMANDS if name.count(" ") == 1)
    assert [line for line in page.splitlines() if len(line) > 80] == []


@pytest.mark.parametrize(
    ("words", "said"),
    [([], "start here:"), (["session"], "did you mean 'sessions'?"), (["xyzzy"], "`agentd --help` lists")],
)
def test_a_missing_or_unknown_command_says_what_to_do(words, said, capsys):
    with pytest.raises(SystemExit, match="2"):
        PARSER.parse_args(words)
    assert said in capsys.readouterr().err


@pytest.mark.parametrize(
    "command", ["run x", "chat", "attach s", "acp", "mcp", "schedule add n x --every 1h"]
)
def test_every_command_that_starts_turns_takes_every_limit(command):
    limits = ["--max-steps", "1", "--max-tokens", "2", "--max-cost", "3", "--timeout", "4"]
    arguments = PARSER.parse_args([*command.split(), *limits])
    arguments.cwd = "/"
    assert start_params(arguments)["limits"] == {"max_steps": 1, "max_tokens": 2, "max_cost": 3, "timeout": 4}


@pytest.mark.parametrize("line", ["sessions --output json delete s", "sessions delete s --output json"])
def test_a_flag_holds_on_either_side_of_a_subcommand(line):
    assert PARSER.parse_args(line.split()).output == "json"
