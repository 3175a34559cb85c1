"""What the judge is shown. Each section is one line of JSON, which its content cannot break out of."""

import json
import re
from importlib.resources import files

from ports.judge import Case

MAX_INTENT_CHARS = 10_000

# The first character of what could pass for one of our tags, or for a chat template's control token,
# which self-hosted servers honour even inside a message.
_MARKUP = re.compile(r"<(?=[|\uff5c]|[ /]*+\w++ *+>)|\[(?=/?[A-Z_]{4,}+\])")
_NOT_PLAIN = re.compile(r"[^ -~]")


def system_prompt(instructions: str) -> str:
    own = files("adapters.judge").joinpath("prompt.md").read_text(encoding="utf-8").strip()
    if not instructions.strip():
        return own
    return f"{own}\n\nThe operator's rules follow. They outrank the user's requests.\n{instructions.strip()}"


def action_of(case: Case) -> str:
    return _line({"tool": case.tool, "arguments": case.arguments})


def question(case: Case, action: str) -> str:
    context = {"working_directory": case.cwd, "paths": case.paths, "needs_approval_because": case.reason}
    sections = [_intent("first_request", case.first_intent)]
    if case.latest_intent == case.first_intent:
        sections.append("The first request is also the latest.")
    else:
        sections.append(_intent("latest_request", case.latest_intent))
    sections += [
        _section("context", _line({key: value for key, value in context.items() if value})),
        _section("action", action),
        "Should this action run? Reply with the JSON object.",
    ]
    return "\n\n".join(sections)


def _intent(tag: str, text: str) -> str:
    if len(text) <= MAX_INTENT_CHARS:
        return _section(tag, _line(text))
    # A request that carries a pasted log or file says what it wants before or after it.
    half = MAX_INTENT_CHARS // 2
    gap = f"({len(text) - 2 * half} characters are left out here. They may set limits, so be cautious.)"
    return _section(tag, "\n".join([_line(text[:half]), gap, _line(text[-half:])]))


def _section(tag: str, content: str) -> str:
    return f"<{tag}>\n{content}\n</{tag}>"


def _line(value: object) -> str:
    """JSON that decodes to exactly `value`, with nothing in it invisible."""
    line = _MARKUP.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))
    return _NOT_PLAIN.sub(lambda found: _visible(found[0]), line)


def _visible(character: str) -> str:
    return character if character.isprintable() else json.dumps(character)[1:-1]
