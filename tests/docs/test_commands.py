"""The manual's commands, flags and exit codes against the parser."""

import re
import shlex
import signal

import pytest

from agentd.cli import exits
from agentd.cli.agents import verb_first
from agentd.cli.commands import parsers_under
from agentd.cli.parser import build_parser
from tests.docs import shell
from tests.docs.manual import BLOCKS, PAGES, SPANS, TABLES, rows, spans, table_naming

PARSER = build_parser()
COMMANDS = {parser.prog.removeprefix("agentd "): parser for parser in parsers_under(PARSER)}
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")


def flags_of(command):
    return {flag: action for action in COMMANDS[command]._actions for flag in action.option_strings}


def command_in(words):
    return next((name for n in (3, 2, 1) if (name := " ".join(words[:n])) in COMMANDS), None)


def example_calls(block):
    text = (
        block.text if block.language == "sh" else "\n".join(re.findall(r"^\$ (.*)", block.text, re.MULTILINE))
    )
    return [call[1] for words in shell.commands(text) if (call := shell.agentd_call(words))]


@pytest.mark.parametrize("block", [one for one in BLOCKS if example_calls(one)], ids=str)
def test_an_examples_commands_parse(block):
    for words in example_calls(block):
        assert callable(PARSER.parse_args(verb_first(words)).command), shlex.join(words)


def test_every_command_in_the_text_exists_with_its_flags():
    wrong = []
    for page, found in SPANS.items():
        for span in found:
            if call := re.search(r"(?:^|\| )agentd ([a-z][^|]*)", span):
                words = verb_first(call[1].split())
                command = command_in(words)
                rest = words[len((command or "").split()) :]
                is_group = command and not COMMANDS[command].get_default("command")
                if (
                    command is None
                    or (is_group and rest and re.fullmatch("[a-z-]+", rest[0]))
                    or set(FLAG.findall(call[1])) - flags_of(command).keys()
                ):
                    wrong.append((page, span))
    assert wrong == []


def test_the_table_of_commands_has_each_and_no_other():
    named = [command_in(name.split()) or name for name in table_naming("serve", "Command").names()]
    assert set(named) <= COMMANDS.keys()
    assert {name.split()[0] for name in named} == {name.split()[0] for name in COMMANDS}


def meant_by(table):
    """Of the commands that its page names, the one that has the most of its flags."""
    flags, text = set(FLAG.findall(" ".join(table.names()))), PAGES[table.page]
    named = [name for name in COMMANDS if re.search(rf"(agentd |`){name}\b", text)]
    return min(named, key=lambda name: (len(flags - flags_of(name).keys()), len(flags_of(name))))


@pytest.mark.parametrize("table", [one for one in TABLES if one.header[0] in ("Flag", "Flags")], ids=str)
def test_a_tables_flags_exist_with_their_choices_and_defaults(table):
    actions = flags_of(meant_by(table))
    for row in table.rows:
        for flag, _, value in (name.partition(" ") for name in spans(row[0])):
            action = actions[flag]
            assert not value or action.nargs != 0, flag
            if value.islower() and action.choices:
                assert set(value.split("|")) <= set(action.choices), flag
            pattern = r"^`?(\d+|\w+(?=`$))`?$" if table.header[1] == "Default" else r"Default: (\d+)"
            if said := re.search(pattern, row[1]):
                # With none, the service fills it in, and the help says with what.
                real = (
                    re.search(r"default: (\w+)", action.help)[1] if action.default is None else action.default
                )
                assert said[1] == str(real).removesuffix(".0"), flag


def test_the_table_for_run_has_every_flag():
    named = {name.split()[0] for name in table_naming("--detach", "Flag").names()}
    assert named == flags_of("run").keys() - {"-h", "--help"}


def test_every_subcommand_and_flag_is_on_a_page_that_names_its_command():
    code = {
        page: "\n".join([*found, *(one.text for one in BLOCKS if one.page == page)])
        for page, found in SPANS.items()
    }
    shared = flags_of("run").keys()  # which mean the same for every command
    missing = []
    for command in COMMANDS:
        texts = [
            text for text in code.values() if all(re.search(rf"\b{word}\b", text) for word in command.split())
        ]
        said = {flag for text in texts for flag in FLAG.findall(text)}
        own = {flag for flag in flags_of(command).keys() - shared if flag.startswith("--")}
        missing += [f"{command} {flag}" for flag in sorted(own - said)] if texts else [command]
    assert missing == []


def test_the_exit_codes_are_the_codes():
    said = {
        status: [int(code) for code in codes.split(", ")]
        for codes, statuses, _ in rows("Exit", "`status`")
        for status in spans(statuses) or ["usage"]
    }
    real = {status: [code] for status, code in {**exits.BY_STATUS, "usage": exits.USAGE}.items()}
    real["cancelled"] += [128 + signal.SIGTERM, 128 + signal.SIGHUP]
    assert said == real
