"""`agentd schedule`."""

from argparse import ArgumentParser, Namespace

from agentd.cli import flags, terminal
from agentd.cli.commands import TWO_OUTPUTS, Commands
from agentd.cli.link import Link, open_link
from agentd.cli.request import assumed_settings, identifier, start_params
from agentd.client._wire import Json

_OF_A_TURN = ("prompt", "cwd", "session_id", "agent", "model", "mode", "approver", "limits")
_OF_A_SCHEDULE = ("name", "cron", "every", "at", "timezone", "overlap", "missed")


def register(commands: Commands) -> None:
    group = commands.group("schedule", "manage turns that start by themselves, at set times")
    example = 'nightly "Fix what the linter reports" --cron "30 2 * * *" --timezone Europe/Berlin'
    _add_flags(group.add("add", add, "start a turn at set times", example, TWO_OUTPUTS))
    group.add("list", listing, "list schedules, with their next and last firing", "", TWO_OUTPUTS)
    for name, command, summary in (
        ("remove", remove, "delete a schedule; a turn that it has started goes on"),
        ("pause", pause, "stop a schedule from firing"),
        ("resume", resume, "let a paused schedule fire again, from now on"),
        ("run", run, "fire a schedule now, in the daemon"),
    ):
        sub = group.add(name, command, summary, "nightly", TWO_OUTPUTS)
        sub.add_argument("name", metavar="NAME", type=identifier)


def _add_flags(sub: ArgumentParser) -> None:
    flag, when = sub.add_argument, sub.add_mutually_exclusive_group(required=True).add_argument
    flag("name", metavar="NAME", type=identifier)
    flag("prompt", metavar="PROMPT", help="- reads it from stdin")
    when("--cron", metavar="FIELDS", help="minute hour day month weekday")
    when("--every", metavar="INTERVAL", help="such as 90s, 15m, 1h30m or 2d")
    when("--at", metavar="TIME", help="once: 2027-01-31T09:00, or +2h from now")
    flag("--timezone", metavar="ZONE", help="an IANA name, for --cron and --at; default: UTC")
    flag(
        "--overlap", choices=("skip", "queue", "allow"), help="if its last turn has not ended; default: skip"
    )
    flag("--missed", choices=("once", "skip"), help="for firings while no daemon ran; default: once")
    flag("--cwd", default=".", metavar="DIR", help="the workspace; default: here")
    flag("--agent", metavar="NAME", help="run as this agent, in its standing session by default")
    flag("--session", type=identifier, metavar="ID", help="default: a new one for each firing")
    flags.choices(sub)
    flags.limits(sub)
    sub.set_defaults(no_issues=True)


def add(arguments: Namespace) -> int:
    turn = start_params(arguments)
    params = {key: turn[key] for key in _OF_A_TURN} | {key: getattr(arguments, key) for key in _OF_A_SCHEDULE}
    with open_link() as link:
        added = link.call("schedule/add", **params, check_model=link.to_daemon, assume=assumed_settings())
        _warn_if_alone(link)
    where = f", at the front door on host {added['hosts'][0]} only" if added["hosts"] else ""
    return terminal.confirm(arguments.output, added, f"added {added['name']}; {_next(added)}{where}")


def listing(arguments: Namespace) -> int:
    with open_link() as link:
        listed = link.call("schedule/list")
    if arguments.output == "json":
        terminal.show_json(listed)
    elif listed["schedules"]:
        heading = ("NAME", "FROM", "WHEN", "NEXT", "LAST", "OUTCOME", "PROMPT")
        terminal.table([heading, *map(_row, listed["schedules"])])
        for schedule in listed["schedules"]:
            if note := _note(schedule):
                terminal.show(f"{schedule['name']}: {terminal.one_line(note, 500)}")
    else:
        terminal.progress("There are no schedules. `agentd schedule add --help` shows how to make one.")
    if listed["schedules"]:
        _warn_if_alone(link)
    return 0


def remove(arguments: Namespace) -> int:
    with open_link() as link:
        removed = link.call("schedule/remove", name=arguments.name)
    return terminal.confirm(arguments.output, removed, f"removed {arguments.name}")


def pause(arguments: Namespace) -> int:
    with open_link() as link:
        paused = link.call("schedule/pause", name=arguments.name)
    return terminal.confirm(arguments.output, paused, f"paused {arguments.name}")


def resume(arguments: Namespace) -> int:
    with open_link() as link:
        resumed = link.call("schedule/resume", name=arguments.name)
        _warn_if_alone(link)
    return terminal.confirm(arguments.output, resumed, f"resumed {arguments.name}; {_next(resumed)}")


def run(arguments: Namespace) -> int:
    with open_link(needs_daemon="`schedule run`") as link:
        fired = link.call("schedule/run", name=arguments.name)
    turn_id = (fired["last_turn"] or {}).get("turn_id")
    if fired["state"] != "queued":
        text = f"started; `agentd wait {turn_id}` follows the turn"
    elif fired["hosts"]:
        text = f"queued for the front door on host {' or '.join(fired['hosts'])}"
    else:
        text = f"queued behind {turn_id}"
    return terminal.confirm(arguments.output, fired, text)


def _warn_if_alone(link: Link) -> None:
    if not link.to_daemon:
        terminal.progress("No daemon is running, and nothing fires until one does: `agentd serve`.")


def _next(schedule: Json) -> str:
    return f"it next fires at {_time(schedule['next_at'])}" if schedule["next_at"] else "its time has passed"


def _row(schedule: Json) -> tuple[str, ...]:
    last, turn, state = schedule["last"], schedule["last_turn"], schedule["state"]
    outcome = (
        "-" if not last else turn["status"] if last["outcome"] == "started" and turn else last["outcome"]
    )
    return (
        schedule["name"],
        schedule["source"],
        schedule["summary"],
        _time(schedule["next_at"]) if state == "active" else state,
        _time(last["due_at"]) if last else "-",
        outcome,
        terminal.one_line(schedule["request"]["prompt"], 40),
    )


def _note(schedule: Json) -> str:
    """What the reader may have to act on."""
    last, turn = schedule["last"], schedule["last_turn"]
    if last and last["reason"]:
        return f"{last['outcome']}: {last['reason']}"
    if turn and turn["status"] not in ("completed", "queued", "running", "waiting"):
        cause = f"{turn['error']['message'][:300].rstrip('.')}; " if turn["error"] else ""
        return f"{turn['status']}: {cause}see `agentd show {turn['turn_id']}`"
    return ""


def _time(timestamp: str) -> str:
    return f"{timestamp[:19].replace('T', ' ')} {timestamp[19:].replace('Z', 'UTC')}"
