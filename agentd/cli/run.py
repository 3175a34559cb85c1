"""`agentd run` and `agentd wait`: see one turn through, and report it honestly."""

import json
import math
import os
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import suppress
from functools import partial

from agentd.cli import exits, terminal
from agentd.cli.asking import Asker, keyboard
from agentd.cli.link import Link, open_link
from agentd.cli.render import Narrator, summary
from agentd.cli.request import assumed_settings, input_is_waiting, start_params
from agentd.cli.signals import Interrupted, Signals
from agentd.client import Disconnected, RpcError
from agentd.client._wire import Json

_NO_USAGE = {
    "input_tokens": 0,
    "cached_tokens": 0,
    "output_tokens": 0,
    "reasoning_tokens": 0,
    "cost_usd": None,
}
_UNBLOCK = "  To let it run, add an `allow` rule to the policy, or use --mode auto or --approver park."
_UNBLOCK_PLAN = (
    "  To approve a plan, run at a terminal or use --approver park. For the plan alone, use --allow-blocked."
)


def add_reconnect_flag(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--reconnect",
        type=_seconds,
        default=60,
        metavar="SECONDS",
        help="how long to wait for a daemon that went away; default: 60, and 0 for not at all",
    )


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return float(text)
    raise ArgumentTypeError(f"{text!r} is not a number of seconds, 0 or more")


def run(arguments: Namespace) -> int:
    signals = Signals()
    turn = {"session_id": arguments.session, "turn_id": arguments.turn_id}
    try:
        with signals.interruptible():
            params = start_params(arguments)
        needs_daemon = "--detach" if arguments.detach else None
        with (
            open_link(standalone=arguments.standalone, needs_daemon=needs_daemon) as link,
            keyboard(stdin_is_prompt=arguments.stdin or arguments.prompt in (None, "-")) as keys,
        ):
            with signals.interruptible():
                if link.to_daemon:
                    params["assume"] = assumed_settings()
                    _mention_other_config(link)
            if arguments.session:
                _mention_queue(link, arguments)
            following = {} if arguments.detach else {"follow": True, **_listening(arguments, keys)}
            turn = link.call("turn/start", **params, **following)
            if arguments.detach:
                return _report_detached(turn, arguments)
            with signals.calling(partial(link.channel.notify, "turn/cancel", {"turn_id": turn["turn_id"]})):
                result = _follow(link, turn, arguments, keys)
            signals.settled()
            if arguments.prompt not in (None, "-") and not arguments.stdin and input_is_waiting():
                terminal.progress("agentd: the input on stdin was not read; --stdin adds it to the prompt")
            code = _report(result, arguments, signals.received)
            if link.until_idle:  # a steer that came too late to join runs next, and only we can run it
                with suppress(Interrupted), signals.interruptible():
                    link.until_idle()
            return code
    except Interrupted:
        message = "the cancel was not confirmed; check with `agentd sessions`" if "replayed" in turn else ""
        return _report(_local_result(turn, "cancelled", "interrupted", message), arguments, signals.received)
    finally:
        signals.settled()


def wait(arguments: Namespace) -> int:
    with open_link(standalone=arguments.standalone) as link, keyboard(stdin_is_prompt=False) as keys:
        turn = link.call("turn/follow", turn_id=arguments.turn_id, **_listening(arguments, keys))
        return _report(_follow(link, turn, arguments, keys), arguments, None)


def _listening(arguments: Namespace, keys: int | None) -> Json:
    return {"deltas": arguments.output == "jsonl", "attend": keys is not None}


def _follow(link: Link, turn: Json, arguments: Namespace, keys: int | None) -> Json:
    asker = None if keys is None else Asker(link, keys)
    narrator, narrating = Narrator(), not arguments.quiet and arguments.output != "jsonl"
    if narrating:
        terminal.progress(f"session {turn['session_id']}, turn {turn['turn_id']}")
    try:
        for item in link.channel.items():
            if item["type"] == "result":
                break
            if asker:
                asker.hear(item)
            if arguments.output == "jsonl":
                terminal.show_json(item)
            elif narrating:
                for line in narrator.lines(item):
                    terminal.progress(line)
            if asker:
                asker.ask()
    except (Disconnected, RpcError) as error:
        message = f"{error}. The turn is stored: `agentd wait {turn['turn_id']}` picks it up"
        return _local_result(
            turn, "failed", error.kind if isinstance(error, RpcError) else "disconnected", message
        )
    return item


def _report(result: Json, arguments: Namespace, signal_number: int | None) -> int:
    status = result["status"]
    if arguments.output != "text":
        terminal.show_json(result)
    elif "output" in result:
        terminal.answer(json.dumps(result["output"], ensure_ascii=False))
    elif result["text"] and status in ("completed", "blocked"):
        terminal.answer(result["text"])
    if status != "completed" or not (arguments.quiet or arguments.output == "jsonl"):
        terminal.progress(summary(result))
    blocked = [d["tool"] for d in result["denials"] if (d["outcome"], d["by"]) == ("blocked", "approver")]
    if blocked:
        terminal.progress(_UNBLOCK_PLAN if blocked[0] == "plan" else _UNBLOCK)
    if status == "parked":
        terminal.progress(f"  See `agentd approvals`, decide, then `agentd wait {result['turn_id']}`.")
    if status == "cancelled" and signal_number:
        return 128 + signal_number
    return 0 if status == "blocked" and arguments.allow_blocked else exits.BY_STATUS[status]


def _report_detached(turn: Json, arguments: Namespace) -> int:
    if arguments.output == "text":
        terminal.show(turn["turn_id"])
    else:
        terminal.show_json(turn)
    return 0


def _local_result(turn: Json, status: str, kind: str, message: str) -> Json:
    """The closing frame for when the service gave none. Its counts say only that nothing is known here."""
    return {
        "type": "result",
        "session_id": turn["session_id"],
        "turn_id": turn["turn_id"],
        "status": status,
        "text": "",
        "steps": 0,
        "usage": _NO_USAGE,
        "denials": [],
        "error": {"kind": kind, "message": message} if message else None,
    }


def _mention_other_config(link: Link) -> None:
    if ours := os.environ.get("AGENTD_CONFIG"):
        theirs = link.call("daemon/status")["config"]
        if theirs is None or os.path.realpath(theirs) != os.path.realpath(os.path.expanduser(ours)):
            terminal.progress(f"agentd: the daemon's config applies, not {ours}; --standalone would use it")


def _mention_queue(link: Link, arguments: Namespace) -> None:
    with suppress(RpcError):  # a new session, or an id that turn/start will refuse
        turns = link.call("session/get", session_id=arguments.session)["open_turns"]
        ahead = next((turn for turn in turns if turn["status"] != "suspended"), None)
        if ahead is None or ahead["turn_id"] == arguments.turn_id:
            return
        if ahead["status"] == "parked":
            terminal.progress(
                f"agentd: queueing behind turn {ahead['turn_id']}, which waits in `agentd approvals`"
            )
        elif not arguments.quiet:
            terminal.progress(f"queueing behind turn {ahead['turn_id']}")
