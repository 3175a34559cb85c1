"""A turn's result as the outputs and the summary of a step of GitHub Actions."""

import html
import json
import os
import textwrap
from collections.abc import Callable

from agentd.cli import terminal
from agentd.client._wire import Json

_LONGEST_OUTPUT = 60_000  # bytes, which fit an environment variable and a comment
_LARGEST_SUMMARY = 1 << 20  # bytes; GitHub shows nothing of a larger one
_MOST_DENIALS = 20
_WIDTH = 110


def write_step_report(result: Json, exit_code: int) -> None:
    _append("GITHUB_OUTPUT", lambda _: outputs(result, exit_code))
    _append("GITHUB_STEP_SUMMARY", lambda used: summary(result, _LARGEST_SUMMARY - used))


def outputs(result: Json, exit_code: int) -> str:
    text = result["text"] if result["status"] in ("completed", "blocked") else ""
    answer = json.dumps(result["output"]) if "output" in result else ""
    values = {
        **{name: result[name] for name in ("status", "session_id", "turn_id", "steps")},
        **{name: result["usage"][name] for name in ("input_tokens", "output_tokens", "cost_usd")},
        "exit_code": exit_code,
        "denials": len(result["denials"]),
        "error": result["error"]["message"] if result["error"] else "",
        "text": text,
        "output": answer if len(answer) <= _LONGEST_OUTPUT else "",  # a part of JSON is of no use
        "truncated": json.dumps(_start(text) != text or len(answer) > _LONGEST_OUTPUT),
    }
    return "".join(_output(name, "" if value is None else str(value)) for name, value in values.items())


def _output(name: str, value: str) -> str:
    value = _start(value.replace("\0", ""))  # no variable can hold a NUL
    if value.isprintable() and "<<" not in value:
        return f"{name}={value}\n"
    delimiter = f"agentd_{os.urandom(16).hex()}"
    return f"{name}<<{delimiter}\n{value}\n{delimiter}\n"


def summary(result: Json, room: int) -> str:
    """Raw HTML, since Markdown is not read inside it. A code fence can be closed from within."""
    usage = result["usage"]
    facts = {
        "Session": result["session_id"],
        "Turn": result["turn_id"],
        "Steps": result["steps"],
        "Tokens in": usage["input_tokens"],
        "Tokens out": usage["output_tokens"],
        "Cost": "unknown" if usage["cost_usd"] is None else f"${usage['cost_usd']:.4f}",
    }
    names = "".join(f"<th>{name}</th>" for name in facts)
    cells = "".join(f"<td>{html.escape(terminal.exact(str(fact)))}</td>" for fact in facts.values())
    head = f"\n### agentd: {result['status']}\n\n<table><tr>{names}</tr><tr>{cells}</tr></table>\n\n"
    if result["error"]:
        head += _section("Error", result["error"]["message"], 4000)
    if denials := result["denials"]:
        head += _section(f"Refused calls: {len(denials)}", "\n".join(map(_denial, denials[:_MOST_DENIALS])))
    for most in (_LONGEST_OUTPUT, 2000, 0):
        whole = head + (_section("Last reply", result["text"], most) if result["text"] else "")
        if len(whole.encode(errors="replace")) <= room:
            return whole
    return ""


def _denial(denial: Json) -> str:
    call = terminal.one_line(f"{denial['tool']} {json.dumps(denial['arguments'], ensure_ascii=False)}", 300)
    return f"{call}\n  {denial['outcome']}: {terminal.one_line(denial['reason'] or denial['by'], 300)}"


def _section(title: str, text: str, most: int = _LONGEST_OUTPUT) -> str:
    kept = _start(text, most)
    wrapper = textwrap.TextWrapper(_WIDTH, break_long_words=False, break_on_hyphens=False)
    lines = "\n".join(map(wrapper.fill, terminal.harmless(kept).split("\n")))
    cut = "" if kept == text else "The rest is left out.\n\n"
    return f"**{title}**\n\n<pre>\n{html.escape(lines)}\n</pre>\n\n{cut}"


def _start(text: str, most: int = _LONGEST_OUTPUT) -> str:
    return text[:most].encode(errors="replace")[:most].decode(errors="ignore")


def _append(variable: str, text_after: Callable[[int], str]) -> None:
    """`text_after` is given the file's size. A failure here does not change how the turn came out."""
    if path := os.environ.get(variable):
        try:
            with open(path, "ab") as file:
                file.write(text_after(os.fstat(file.fileno()).st_size).encode(errors="replace"))
        except OSError as error:
            terminal.progress(f"agentd: cannot write to {variable}: {error.strerror}")
