"""A turn's closing frame and exit code, also when the service gave no result."""

import json
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from agentd.cli import exits, job_log, terminal
from agentd.cli.commands import STREAMED_OUTPUTS
from agentd.cli.render import summary
from agentd.client import RpcError
from agentd.client._exchange import Exchange
from agentd.client._wire import Json

if TYPE_CHECKING:
    from agentd.bridges.ag_ui import AgUiRun

_NO_USAGE = {
    "input_tokens": 0,
    "cached_tokens": 0,
    "output_tokens": 0,
    "reasoning_tokens": 0,
    "cost_usd": None,
}
_UNBLOCK = "  To be asked, run at a terminal or use --approver park. `agentd policy explain` says why."
_UNBLOCK_PLAN = (
    "  To approve a plan, run at a terminal or use --approver park. For the plan alone, use --allow-blocked."
)


@contextmanager
def ag_ui_run(arguments: Namespace) -> Iterator["AgUiRun | None"]:
    """For `--output ag-ui`, whose stream has an end even if the request is refused."""
    if arguments.output != "ag-ui":
        yield None
        return
    from ports.errors import require_extra

    with exits.in_this_process():
        require_extra("ag_ui", "ag-ui", "--output ag-ui")
    from agentd.bridges.ag_ui import AgUiRun

    ui = AgUiRun(terminal.show_json)
    try:
        yield ui
    except (exits.Exit, RpcError, ConnectionError) as error:
        ui.refuse(error)
        raise
    except KeyboardInterrupt:  # `agentd wait` only stops watching
        ui.abandon()
        raise


def report(result: Json, arguments: Namespace, signal_number: int | None, ui: "AgUiRun | None") -> int:
    status = result["status"]
    if ui:
        ui.finish(result)
    elif arguments.output != "text":
        terminal.show_json(result)
    elif "output" in result:
        terminal.answer(json.dumps(result["output"], ensure_ascii=False))
    elif result["text"] and status in ("completed", "blocked"):
        terminal.answer(result["text"])
    if status != "completed" or not (arguments.quiet or arguments.output in STREAMED_OUTPUTS):
        terminal.progress(summary(result))
    blocked = [d["tool"] for d in result["denials"] if (d["outcome"], d["by"]) == ("blocked", "approver")]
    if blocked:
        terminal.progress(_UNBLOCK_PLAN if blocked[0] == "plan" else _UNBLOCK)
    if status == "parked":
        terminal.progress(f"  See `agentd approvals`, decide, then `agentd wait {result['turn_id']}`.")
    code = _exit_code(status, arguments, signal_number)
    if job_log.in_github_actions():
        from agentd.cli.step_report import write_step_report

        write_step_report(result, code)
    return code


def _exit_code(status: str, arguments: Namespace, signal_number: int | None) -> int:
    if status == "cancelled" and signal_number:
        return 128 + signal_number
    return 0 if status == "blocked" and arguments.allow_blocked else exits.BY_STATUS[status]


def cut_off(asked: Json, exchange: Exchange | None, error: ConnectionError | RpcError) -> Json:
    """The frame for when trying again is of no use."""
    if exchange is None or not exchange.sent:
        fate = "No turn was started"
    elif exchange.answer:
        fate = f"The turn is stored: `agentd wait {exchange.turn_id}` picks it up"
    else:
        fate = f"If the turn is stored, `agentd wait {exchange.turn_id}` picks it up"
    kind = error.kind if isinstance(error, RpcError) else "disconnected"
    return _local_result(_turn(asked, exchange), "failed", kind, f"{error}. {fate}")


def interrupted(asked: Json, exchange: Exchange | None) -> Json:
    """The frame for a signal that no cancel was seen to follow."""
    message = ""
    if exchange and exchange.sent:
        message = (
            "the cancel was not confirmed, so the turn may go on; "
            f"`agentd cancel {exchange.turn_id}` makes sure"
        )
    return _local_result(_turn(asked, exchange), "cancelled", "interrupted", message)


def _turn(asked: Json, exchange: Exchange | None) -> Json:
    if exchange is None or not exchange.sent:
        return asked
    return exchange.answer or {**asked, "turn_id": exchange.turn_id}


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
