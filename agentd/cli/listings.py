"""The commands that only look: status, sessions, show and schema."""

from argparse import Namespace
from collections.abc import Iterator

from agentd.cli import terminal
from agentd.cli.control import find
from agentd.cli.link import Link, open_link
from agentd.cli.render import Narrator, summary, text_of
from agentd.client import Client
from agentd.client._wire import Json

_GUTTER = 4  # columns for a seq


def status(arguments: Namespace) -> int:
    daemon = Client().status()
    if arguments.output == "json":
        terminal.show_json(daemon)
        return 0
    sandbox = daemon["sandbox"]
    terminal.table(
        [
            ("daemon", f"agentd {daemon['version']}, protocol {daemon['protocol']}, pid {daemon['pid']}"),
            ("config", daemon["config"] or "none"),
            *([("journal", place)] if (place := daemon.get("journal")) else []),
            *([("cluster", f"a front door to {door}")] if (door := daemon.get("front_door")) else []),
            ("model", daemon["model"] or "none"),
            ("sandbox", sandbox["problem"] or sandbox["kind"]),
            *(("", f"- {gap}") for gap in filter(None, (sandbox["problem_in_auto"], *sandbox["gaps"]))),
            ("sessions", str(daemon["sessions"])),
            (
                "turns",
                ", ".join(
                    f"{daemon[state]} {state}"
                    for state in ("running", "queued", "waiting", "suspended", "parked")
                ),
            ),
        ]
    )
    return 0


def sessions(arguments: Namespace) -> int:
    found: list[Json] = []
    cursor = arguments.cursor
    with open_link() as link:
        while len(found) < arguments.limit:
            page = link.call("session/list", cursor=cursor, limit=min(arguments.limit - len(found), 1000))
            found += page["sessions"]
            if (cursor := page["next_cursor"]) is None:
                break
    if arguments.output == "json":
        terminal.show_json({"sessions": found, "next_cursor": cursor})
    elif found:
        terminal.table(_session_table(found))
        if cursor:
            terminal.progress(f"There are more: add --cursor {cursor}")
    else:
        terminal.progress("There are no sessions.")
    return 0


def show(arguments: Namespace) -> int:
    with open_link() as link:
        session_id, turn_id = find(link, arguments.id, prefer="session")
        events = (event for event in _events(link, session_id) if _concerns(event, turn_id))
        if arguments.output == "json":
            terminal.show_json({**link.call("session/get", session_id=session_id), "events": list(events)})
        elif arguments.output == "jsonl":
            for event in events:
                terminal.show_json(event)
        else:
            for line in transcript(events):
                terminal.show(line)
            for turn in link.call("session/get", session_id=session_id)["open_turns"]:
                hint = "; `agentd wait` resumes it" if turn["status"] == "suspended" else ""
                terminal.show(f"turn {turn['turn_id']} is {turn['status']}{hint}")
    return 0


def schema(arguments: Namespace) -> int:
    from agentd.rpc.schema import protocol_schema

    terminal.show_json(protocol_schema(), indent=2)
    return 0


def _session_table(found: list[Json]) -> list[tuple[str, ...]]:
    """Without the columns that no session has anything in."""
    columns = {
        "SESSION": [s["session_id"] for s in found],
        "AGENT": [s["agent"] or "" for s in found],
        "STATUS": [s["status"] for s in found],
        "TURNS": [str(s["turns"]) for s in found],
        "COST": ["" if (usd := s["usage"]["cost_usd"]) is None else f"${usd:.4f}" for s in found],
        "UPDATED (UTC)": [_when(s["updated_at"]) for s in found],
        "FIRST PROMPT": [s["title"] for s in found],
    }
    return list(zip(*([name, *cells] for name, cells in columns.items() if any(cells)), strict=True))


def _events(link: Link, session_id: str) -> Iterator[Json]:
    after = 0
    while (page := link.call("session/events", session_id=session_id, after=after))["events"]:
        yield from page["events"]
        after = page["next_after"]


def _concerns(event: Json, turn_id: str | None) -> bool:
    return turn_id is None or not {turn_id, ""}.isdisjoint(
        (event["data"]["turn_id"], event["data"].get("accepted_as"))
    )


def transcript(events: Iterator[Json]) -> Iterator[str]:
    """Each event is under its seq, so that `agentd fork --at` keeps that line and all above it."""
    narrator, prompts = Narrator(), dict[str, str]()
    for event in events:
        if text := "\n".join(_told(event, narrator, prompts)):
            yield f"{event['seq']:>{_GUTTER}}  " + text.replace("\n", "\n" + " " * (_GUTTER + 2))
    for turn_id, prompt in prompts.items():
        yield f"== turn {turn_id}, not started yet"
        yield _said("user", prompt)


def _told(event: Json, narrator: Narrator, prompts: dict[str, str]) -> Iterator[str]:
    """`prompts` are those that have not entered the conversation yet, by their turns."""
    data = event["data"]
    match event["type"]:
        case "turn.accepted":
            prompts[data["turn_id"]] = "\n".join(
                part.get("text", "[image]") for part in data["prompt"]["parts"]
            )
        case "turn.started":
            yield f"== turn {data['turn_id']}, {_when(event['at'])} UTC"
            if not prompts.get(data["turn_id"]):
                prompts.pop(data["turn_id"], None)
        case "prompt.delivered" if data["accepted_as"] != data["turn_id"]:
            steer = data["accepted_as"]
            yield _said("user (steering)", prompts.pop(steer, f"see turn {steer}"))
        case "prompt.delivered":
            if prompt := prompts.pop(data["turn_id"], None):
                yield _said("user", prompt)
        case "model.replied":
            if text := text_of(data["message"]).strip():
                yield _said("agent", text)
            narrator.lines(event)
        case "model.interrupted":
            yield _said("agent (cut short)", data["text"])
        case "child.reported":
            yield f"  {terminal.one_line(data['text'])}"
        case "tool.finished":
            yield f"  {terminal.one_line(data['result']['text'])}"
        case "turn.ended" | "turn.parked" if not data.get("attended"):
            if unsaid := prompts.pop(data["turn_id"], None):
                yield f"== turn {data['turn_id']}, never delivered"
                yield _said("user", unsaid)
            yield summary(data["result"])
        case _:
            yield from narrator.lines(event)


def _said(who: str, text: str) -> str:
    """Indented, so that no line of it can pass for one of ours."""
    return f"{who}: " + text.replace("\n", "\n    ")


def _when(timestamp: str) -> str:
    return timestamp[:19].replace("T", " ")
