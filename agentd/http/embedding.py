"""What a program calls to host its own agent. Importing this needs no extra."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from agentd.http.addresses import bound, url_of
from agentd.http.options import HostOptions
from agentd.http.runtime import Runtime
from ports.errors import UsageError, root_cause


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
