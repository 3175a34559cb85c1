"""A trace as text: a tree on the left, and aligned figures on the right."""

import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, field

from agentd.cli import terminal
from agentd.client._wire import Json

_HEADINGS = ("STATUS", "TIME", "TOKENS", "COST", "TOTAL")
_NARROWEST = 32
_LINES_BY_DETAIL = (0, 1, 1, 6, 10_000)  # of one text
_SPLIT = ("model", "tools", "waiting")


@dataclass(slots=True)
class _Branch:
    title: str
    figures: tuple[str, ...] = ()
    notes: list[tuple[str, str]] = field(default_factory=list)  # each with its label
    below: list["_Branch"] = field(default_factory=list)
    mark: str = ""


def draw_tree(tree: Json, detail: int, width: int) -> list[str]:
    nodes, made = {node["turn_id"]: node for node in tree["nodes"]}, dict[str, _Branch]()
    if not nodes:
        return ["It has no turns."]
    for node in reversed(tree["nodes"]):
        made[node["turn_id"]] = _turn(node, {child: made[child] for child in node["children"]}, detail)
    if (focus := nodes.get(tree["focus"])) and focus["parent"]:
        made[tree["focus"]].mark = " ◀"
    rows = [row for root in tree["roots"] for row in _rows(made[root])]
    figures = [_HEADINGS, *(branch.figures for _, _, branch in rows if branch.figures)]
    widths = [max(map(len, column)) for column in zip(*figures, strict=True)]
    longest = max(_width(lead + _line(branch.title) + branch.mark) for lead, _, branch in rows)
    left = max(_NARROWEST, min(longest, width - sum(widths) - 2 * len(widths)))

    def aligned(lead: str, title: str, mark: str, cells: tuple[str, ...]) -> str:
        text = lead + _cut(_line(title), max(8, left - len(lead) - len(mark))) + mark
        right = [c.rjust(w) if n else c.ljust(w) for n, (c, w) in enumerate(zip(cells, widths, strict=False))]
        return "  ".join((text + " " * (left - _width(text)), *right)).rstrip()

    traces = {node["trace_id"] for node in nodes.values()}
    lines = [aligned("", f"trace {traces.pop()}" if len(traces) == 1 else "TURN", "", _HEADINGS)]
    for lead, under, branch in rows:
        lines.append(aligned(lead, branch.title, branch.mark, branch.figures))
        lines += _notes(under + ("│  " if branch.below else "   "), branch.notes, detail, width)
    return [*lines, "", _summary(tree)]


def draw_hops(answer: Json, detail: int, width: int) -> list[str]:
    lines = []
    for hop in answer["hops"]:
        commit = hop["commit"]
        when = commit["at"][:19].replace("T", " ")
        lines.append(_cut(_line(f"{hop['agent']} {commit['id'][:10]} · {when} · {commit['event']}"), width))
        if answer["tree"]:
            return [*lines, ""]
        notes = [("trace", commit["trace_id"])] if detail >= 2 and commit["trace_id"] else []
        for turn in commit["added"]:
            for part in turn["parts"]:
                if detail >= {"call": 2, "result": 3, "thought": 4}.get(part["kind"], 1):
                    notes.append((turn["role"] if part["kind"] == "text" else part["kind"], part["text"]))
        notes += [("note", hop["note"])] if hop["note"] else []
        lines += _notes("│  ", notes, max(1, detail), width)
    return [*lines, *(["… and earlier commits: raise -n"] if answer["truncated"] else [])]


def _turn(node: Json, children: dict[str, _Branch], detail: int) -> _Branch:
    flags = [name for name in ("background", "deleted") if node[name]]
    kind = ", ".join((*(["peer"] if node["kind"] == "peer" else []), *flags))
    name = "" if node["label"] == "turn" else node["label"]
    title = " ".join(filter(None, (name, f"({kind})" if kind else "", node["turn_id"])))
    own = ("", "") if node["status"] == "unknown" else (_tokens(node["usage"]), _cost(node["usage"]))
    branch = _Branch(title, (node["status"], _duration(node["seconds"]), *own, _cost(node["total"])))
    if detail and node["time"]:
        split = [f"{kind} {_duration(node['time'][kind])}" for kind in _SPLIT if node["time"][kind] >= 0.001]
        branch.notes.append(
            ("", " · ".join(filter(None, (node["model"], _some(node["steps"], "step"), *split))))
        )
    branch.notes += [(label, node[label]) for label in ("prompt", "answer", "error") if node[label]]
    branch.below = [_step(step, children) for step in node["timeline"]]
    branch.below += [_Branch(f"… {_some(node['omitted_steps'], 'more step')}")] * bool(node["omitted_steps"])
    branch.below += children.values()  # those that no call above has taken
    if node["omitted_turns"]:
        spent = node["omitted_usage"]
        figures = ("", "", _tokens(spent), _cost(spent), _cost(spent))
        branch.below.append(_Branch(f"… {_some(node['omitted_turns'], 'more turn')}", figures))
    return branch


def _step(step: Json, children: dict[str, _Branch]) -> _Branch:
    figures = ("", _duration(step["seconds"]), _tokens(step["usage"]), _cost(step["usage"]), "")
    notes = [(label, step[key]) for label, key in (("thought", "reasoning"), ("said", "text")) if step[key]]
    return _Branch(
        f"step {step['number']}", figures, notes, [_call(call, children) for call in step["calls"]]
    )


def _call(call: Json, children: dict[str, _Branch]) -> _Branch:
    return _Branch(
        f"{call['tool']} {call['arguments']}",
        (call["outcome"], _duration(call["seconds"]), "", "", ""),
        [("call", call["arguments"]), ("result", call["result"])] if call["result"] else [],
        [children.pop(child) for child in call["children"] if child in children],
    )


def _rows(root: _Branch) -> Iterator[tuple[str, str, _Branch]]:
    """Each with what goes before its title, and before the lines under that."""
    pending = [("", "", root)]
    while pending:
        yield (row := pending.pop())
        _, under, branch = row
        for place, inner in enumerate(reversed(branch.below)):
            pending.append((under + ("├─ " if place else "└─ "), under + ("│  " if place else "   "), inner))


def _notes(lead: str, notes: list[tuple[str, str]], detail: int, width: int) -> Iterator[str]:
    most = max(1, _LINES_BY_DETAIL[detail])
    for label, text in notes:
        opening = f"{label}: " if label else ""
        room = max(_NARROWEST, width - len(lead) - len(opening))
        lines = (
            [_line(text)] if most == 1 else [terminal.exact(one.expandtabs(4)) for one in text.splitlines()]
        )
        for place, line in enumerate(lines[:most]):
            shown = line if detail == 4 else _cut(line, room)
            yield f"{lead}{' ' * len(opening) if place else opening}{shown}".rstrip()
        if len(lines) > most:
            yield f"{lead}{' ' * len(opening)}… {_some(len(lines) - most, 'more line')}"


def _summary(tree: Json) -> str:
    total, turns = tree["total"], sum(1 + node["omitted_turns"] for node in tree["nodes"])
    tokens = f"{total['input_tokens']:,} tokens in, {total['output_tokens']:,} out"
    cost = "cost unknown" if total["cost_usd"] is None else _cost(total)
    return f"{_some(turns, 'turn')} · {tokens} · {cost}"


def _some(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 59.95:
        return f"{seconds * 1000:.0f}ms" if seconds < 0.9995 else f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def _tokens(usage: Json) -> str:
    return f"{usage['input_tokens'] + usage['output_tokens']:,}"


def _cost(usage: Json) -> str:
    if (usd := usage["cost_usd"]) is None:
        return "?"
    return "<$0.0001" if 0 < usd < 0.00005 else f"${usd:.4f}"


def _line(text: str) -> str:
    return terminal.exact(" ".join(text.split()))


def _width(text: str) -> int:
    return sum(map(_columns, text))


def _columns(character: str) -> int:
    return 0 if unicodedata.combining(character) else 1 + (unicodedata.east_asian_width(character) in "WF")


def _cut(text: str, room: int) -> str:
    if len(text) <= 2 * room and _width(text) <= room:
        return text
    text = text[:room]
    while _width(text) >= room:
        text = text[:-1]
    return f"{text}…"
