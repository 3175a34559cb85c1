import re
import shlex

import pytest

from agentd.cli.agents import verb_first
from agentd.cli.commands import parsers_under
from agentd.cli.parser import build_parser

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
