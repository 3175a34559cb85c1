"""What a program writes to host its own agent."""

from typing import Any, Protocol

from agentd.http.wire import Checkpoint, Start


class Emit(Protocol):
    def __call__(self, type: str, payload: Any = None) -> None:
        """Add an event, from the loop's thread. Raises UsageError past a limit, or once there is a result."""


class Runtime(Protocol):
    """An agent. It may also have `async def force_terminate(self, execution_id)`.

    The host calls that if `run` has not returned within the grace after its cancellation.
    """

    @property
    def name(self) -> str: ...

    async def run(self, start: Start, emit: Emit) -> Any:
        """Returns the output: any JSON but None. A stop or the deadline cancels it."""

    async def checkpoint(self, execution_id: str) -> Checkpoint:
        """Of a running or finished execution. The caller sees the message of an AgentdError, and no other."""

    async def restore(self, execution_id: str, checkpoint: Checkpoint) -> None:
        """The id need not exist. Errors are treated as in `checkpoint`."""
