"""The verdict on one of an agent's own programs, and what it needs of the sandbox. All of it blocks."""

import os
from collections.abc import Iterator

from msgspec.structs import replace

from adapters.policy.agent_definition import links_below
from adapters.policy.lines import Assessment, assess_unknown, running
from adapters.policy.program_pattern import words_of
from adapters.policy.rules import PROGRAMS, SHELL
from adapters.policy.shell.line import Line
from adapters.policy.shell.reader import read_program
from adapters.policy.shell.variables import is_harmless_name
from adapters.policy.shell.words import Word, Words
from adapters.policy.shell.wrappers import SHELLS
from adapters.policy.standing import Standing, strictest
from ports.policy import Verdict
from ports.sandbox import SandboxStatus
from ports.tools import Action


def assess_program(action: Action, standing: Standing, sandbox: SandboxStatus, home: str) -> Assessment:
    """Its name may be that of any program, so what the name suggests can restrict it, and never permit it."""
    words, own = words_of(action.program), standing.agents.around.own
    links = links_below(own.folder, ("tools",), set()) if own else ()
    # A symlink can give a program another name.
    name = words[0].text
    names = {os.path.basename(target) for link, target in links if os.path.basename(link) == name} - {name}
    spellings = [words, *((Word(other), *words[1:]) for other in sorted(names))]
    line = read_program(spellings, action.env, own.folder if own else standing.workspace.root, home)
    needs = assess_unknown(action, line, standing, sandbox)
    verdicts = [*_on_restrictions(action, line, standing), _on_permission(action, words, standing)]
    opens = needs.opens.union(*(verdict.opens for verdict in verdicts if verdict))
    return replace(needs, verdict=strictest([*verdicts, needs.verdict]), opens=opens)


def _on_permission(action: Action, words: Words, standing: Standing) -> Verdict:
    own = standing.agents.around.own
    # The rules were written for the programs of the agent whose name it has taken.
    allowing = () if own and own.shadows else standing.rules.allowing((PROGRAMS,))
    permission = next((r.verdict for r in allowing if r.program.permits_call(words, action.env)), None)
    if weighty := [name for name in action.env if not is_harmless_name(name)]:
        return standing.beyond(permission, f"{running(words)} with {', '.join(weighty)} set")
    return standing.acting(permission, running(words))


def _on_restrictions(action: Action, line: Line, standing: Standing) -> Iterator[Verdict | None]:
    if any(os.path.basename(run.words[0].text) in SHELLS for run in line.runs):
        yield standing.rules.restriction((SHELL,))
    for rule in standing.rules.restricting((PROGRAMS,)):
        for run in line.runs:
            if (fit := rule.program.catches_call(run, action.env)) == "yes":
                yield rule.verdict
            elif fit == "maybe":
                reason = f"{running(run.words)} may turn out to match the rule {rule.name}"
                yield standing.waiving(rule, reason)
        if line.blind_spots:
            yield standing.waiving(rule, f"{line.blind_spots[0]} cannot be held against the rule {rule.name}")
