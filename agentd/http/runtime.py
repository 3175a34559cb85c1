"""What a program writes and calls to host its own agent. Importing this needs no extra."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, Protocol

from agentd.http.addresses import bound, url_of
from agentd.http.options import HostOptions
from agentd.http.wire import Checkpoint, Start
from ports.errors import UsageError, root_cause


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


@asynccontextmanager
async def serve_runtime(runtime: Runtime, listen: str, options: HostOptions) -> AsyncIterator[str]:
    """Serve on `host:port` while the block runs, and yield the URL. Executions are kept in memory."""
    from agentd.http.hosted import open_hosted
    from agentd.http.server import serving

    if not runtime.name.strip():
        raise UsageError("the runtime's name is blank")
    try:
        with bound(listen) as listener:
            options.check(listener.getsockname()[0])
            async with open_hosted(runtime, options) as hosted, serving(hosted, listener, lambda: options):
                yield url_of(listener)
    except ExceptionGroup as group:
        raise root_cause(group) from None
