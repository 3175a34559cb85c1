"""One executor per state. Each does its state's work through ports and returns a trigger.

An executor decides from the fold alone, so entering it again after a crash is safe. Its return
annotation lists the triggers that it can return, and a test holds those against the table.
"""

from collections.abc import Awaitable, Callable, Mapping

from states.executors import compaction, endings, queue, stream, tools
from states.session import Session
from states.table import State, Trigger

EXECUTORS: Mapping[State, Callable[[Session], Awaitable[Trigger]]] = {
    State.IDLE: queue.idle,
    State.CHECKING_QUEUE: queue.checking_queue,
    State.COMPACTING: compaction.compacting,
    State.STREAMING_LLM: stream.streaming_llm,
    State.POST_STREAM: stream.post_stream,
    State.EVALUATING_TOOLS: tools.evaluating_tools,
    State.APPROVING_TOOLS: tools.approving_tools,
    State.BLOCKING_TOOLS: tools.blocking_tools,
    State.EXECUTING_TOOLS: tools.executing_tools,
    State.POST_TOOL_EXECUTION: tools.post_tool_execution,
    State.COMPLETING: endings.completing,
    State.ERROR: endings.error,
    State.CANCELLED: endings.cancelled,
    State.STOPPED: endings.stopped,
}
