"""`agentd run` and `agentd wait`: see one turn through, and report it honestly."""

import os
from argparse import Namespace
from contextlib import AbstractContextManager, ExitStack, suppress
from typing import TYPE_CHECKING

from agentd.cli import terminal
from agentd.cli.asking import keyboard
from agentd.cli.closing import ag_ui_run, cut_off, interrupted, report
from agentd.cli.display import Display, display_for
from agentd.cli.exits import Exit
from agentd.cli.following import Follower, NeverStarted
from agentd.cli.link import Link, open_link
from agentd.cli.request import assumed_settings, input_is_waiting, start_params
from agentd.cli.signals import Interrupted, Signals
from agentd.client import RpcError
from agentd.client._exchange import Exchange
from agentd.client._wire import Json

if TYPE_CHECKING:
    from agentd.bridges.ag_ui import AgUiRun


def run(arguments: Namespace) -> int:
    signals = Signals()
    with ag_ui_run(arguments) as ui:
        if ui and arguments.detach:
            raise Exit("--detach leaves nothing for --output ag-ui to show; give that to `agentd wait`")
        return _run(arguments, signals, ui)


def _run(arguments: Namespace, signals: Signals, ui: "AgUiRun | None") -> int:
    asked = {"session_id": arguments.session, "turn_id": arguments.turn_id}
    start: Exchange | None = None
    with ExitStack() as held:
        try:
            with signals.interruptible():
                params = start_params(arguments)
            link = held.enter_context(_open_link(arguments, "--detach" if arguments.detach else None))
            keys = held.enter_context(
                keyboard(stdin_is_prompt=arguments.stdin or arguments.prompt in (None, "-"))
            )
            with signals.interruptible():
                if link.to_daemon:
                    params["assume"] = assumed_settings()
                    _mention_other_config(link)
                if arguments.session:
                    _mention_queue(link, arguments)
            if arguments.detach:
                start = link.exchange("turn/start", **params)
                return _report_detached(link.complete(start), arguments)
            display = display_for(arguments, ui)
            start = link.exchange("turn/start", **params, follow=True, **_listening(display, keys))
            follower = Follower(link, start, display, keys)
            with signals.calling(follower.cancel):
                result = follower.result()
        except Interrupted as cause:
            frame = interrupted(asked, None if isinstance(cause, NeverStarted) else start)
            return report(frame, arguments, signals.received, ui)
        except (ConnectionError, RpcError) as error:
            if _is_refusal(error, start):
                raise
            frame = interrupted(asked, start) if signals.received else cut_off(asked, start, error)
            return report(frame, arguments, signals.received, ui)
        finally:
            signals.settled()
        if arguments.prompt not in (None, "", "-") and not arguments.stdin and input_is_waiting():
            terminal.progress("agentd: the input on stdin was not read; --stdin adds it to the prompt")
        code = display.report(result, signals.received)
        if link.until_idle:  # a steer that came too late to join runs next, and only we can run it
            with suppress(Interrupted), signals.interruptible():
                link.until_idle()
            signals.settled()
        return code


def wait(arguments: Namespace) -> int:
    with ag_ui_run(arguments) as ui, _open_link(arguments) as link, keyboard(stdin_is_prompt=False) as keys:
        display = display_for(arguments, ui)
        follow = link.exchange("turn/follow", turn_id=arguments.turn_id, **_listening(display, keys))
        try:
            result = Follower(link, follow, display, keys).result()
        except (ConnectionError, RpcError) as error:
            if _is_refusal(error, follow):
                raise
            result = cut_off({"session_id": None, "turn_id": arguments.turn_id}, follow, error)
        code = display.report(result, None)
        if link.until_idle:  # it may have parked for one child while others still run
            with suppress(KeyboardInterrupt):
                link.until_idle()
        return code


def _open_link(arguments: Namespace, needs_daemon: str | None = None) -> AbstractContextManager[Link]:
    return open_link(
        standalone=arguments.standalone,
        needs_daemon=needs_daemon,
        reconnect=arguments.reconnect,
        quiet=arguments.quiet,
    )


def _is_refusal(error: Exception, exchange: Exchange | None) -> bool:
    """Whether the request was turned down, which leaves no turn to write a closing frame for."""
    if not isinstance(error, RpcError):
        return False
    settles_nothing = error.retryable or error.kind == "misconfigured"  # about an earlier try
    return exchange is None or not (exchange.answer or (settles_nothing and exchange.is_in_doubt))


def _listening(display: Display, keys: int | None) -> Json:
    return {"deltas": display.wants_deltas, "attend": keys is not None}


def _report_detached(turn: Json, arguments: Namespace) -> int:
    if arguments.output == "text":
        terminal.show(turn["turn_id"])
    else:
        terminal.show_json(turn)
    return 0


def _mention_other_config(link: Link) -> None:
    if ours := os.environ.get("AGENTD_CONFIG"):
        theirs = link.call("daemon/status")["config"]
        if theirs is None or os.path.realpath(theirs) != os.path.realpath(os.path.expanduser(ours)):
            terminal.progress(f"agentd: the daemon's config applies, not {ours}; --standalone would use it")


def _mention_queue(link: Link, arguments: Namespace) -> None:
    try:
        turns = link.call("session/get", session_id=arguments.session)["open_turns"]
    except RpcError as error:
        if error.kind in ("not_found", "usage"):  # a new session, or an id that turn/start will refuse
            return
        raise
    ahead = next((turn for turn in turns if turn["status"] != "suspended"), None)
    if ahead is None or ahead["turn_id"] == arguments.turn_id:
        return
    if ahead["status"] == "parked":
        terminal.progress(
            f"agentd: queueing behind turn {ahead['turn_id']}, which waits in `agentd approvals`"
        )
    elif not arguments.quiet:
        terminal.progress(f"queueing behind turn {ahead['turn_id']}")
