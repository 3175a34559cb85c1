"""One workflow for each session that has work. It holds ids, and ends when the session rests.

Running workflows replay this code, so a change to the order of its commands needs `workflow.patched`.
"""

from contextlib import suppress
from datetime import timedelta

import msgspec
from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, TimeoutType
from temporalio.exceptions import TimeoutError as TimedOut

from ports.cluster import Terms, Verdict

WORKFLOW, SIGNAL, ACTIVITY = "agentd.session", "wake", "agentd.advance"

_ROUNDS = 10  # for one run. No worker caches a workflow, so each task replays all of them
_OFFER_LAPSES = timedelta(seconds=2)
_HOST_RECHECK = timedelta(minutes=1)  # the turn that was for that host may have been cancelled
_UNLIMITED = timedelta(days=3650)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 8.0
_ELSEWHERE = RetryPolicy(initial_interval=timedelta(seconds=0.1), maximum_interval=timedelta(seconds=1))
_ONCE = RetryPolicy(maximum_attempts=1)


def host_queue(shared: str, host: str) -> str:
    return f"{shared}@{host}"


def worker_queue(shared: str, worker: str) -> str:
    return f"{shared}#{worker}"


@workflow.defn(name=WORKFLOW, sandboxed=False)
class SessionWorkflow:
    def __init__(self) -> None:
        self._woken = False

    @workflow.signal(name=SIGNAL)
    def wake(self) -> None:
        self._woken = True

    @workflow.run
    async def run(self, session_id: str, heartbeat_timeout: float) -> None:
        verdict, pause = Verdict("again"), _FIRST_PAUSE
        for _ in range(_ROUNDS):
            self._woken = False
            verdict = await _advance(session_id, verdict, timedelta(seconds=heartbeat_timeout))
            if verdict.next == "rest" and not self._woken:
                return
            if verdict.next == "later":
                with suppress(TimeoutError):
                    await workflow.wait_condition(lambda: self._woken, timeout=pause)
                pause = min(2 * pause, _LONGEST_PAUSE)
            if workflow.info().is_continue_as_new_suggested():
                break
        workflow.continue_as_new(args=[session_id, heartbeat_timeout])


async def _advance(session_id: str, last: Verdict, heartbeat_timeout: timedelta) -> Verdict:
    queue, wait = workflow.info().task_queue, None
    if last.worker:
        queue, wait = worker_queue(queue, last.worker), _OFFER_LAPSES
    elif last.host:
        queue, wait = host_queue(queue, last.host), _HOST_RECHECK
    terms: Terms = "offer" if last.worker else "final" if last.declined else "open"
    try:
        answer = await workflow.execute_activity(
            ACTIVITY,
            args=[session_id, terms],
            task_queue=queue,
            schedule_to_start_timeout=wait,
            start_to_close_timeout=_UNLIMITED,
            heartbeat_timeout=heartbeat_timeout,
            retry_policy=_ONCE if last.worker else _ELSEWHERE,
        )
    except ActivityError as error:
        if isinstance(error.cause, TimedOut) and error.cause.type == TimeoutType.SCHEDULE_TO_START:
            return Verdict("again", last.host, declined=True) if last.worker else Verdict("again")
        return Verdict("again", last.host)
    return msgspec.convert(answer, Verdict)
