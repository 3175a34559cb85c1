"""`agentd serve`: the service behind the socket, until a signal suspends it."""

import resource
import signal

import anyio
import structlog

from agentd import __version__, places
from agentd.config import config_file, load_settings
from agentd.container import open_service
from agentd.logs import configure_logs
from agentd.rpc.listener import accept_forever, listening
from agentd.settings import Settings
from ports.errors import UsageError

log = structlog.get_logger()


def serve() -> None:
    settings = load_settings()
    if settings.http.listen:
        raise UsageError("http.listen is set, but this version of agentd has no HTTP server; remove it")
    configure_logs(settings.log.level)
    # Each running turn holds sockets and pipes, and the usual soft limit is 1,024.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65536), most_files))
    anyio.run(_serve, settings, config_file())


async def _serve(settings: Settings, config: str | None) -> None:
    path = places.socket_path()
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM, signal.SIGHUP) as signals:
        async with open_service(settings, as_daemon=True, adopt_orphans=True) as service:
            with listening(path, settings.daemon.socket_group) as listener:
                _, sandbox = await service.status()
                if sandbox.problem:
                    log.warning("commands will be refused", reason=sandbox.problem)
                elif sandbox.gaps:
                    log.warning("the sandbox is weak", sandbox=sandbox.kind, gaps=sandbox.gaps)
                try:
                    await service.check_defaults()
                except UsageError as error:  # a turn can still name its own model and approver
                    log.warning("turns that rely on the defaults will be refused", reason=str(error))
                resumed = await service.resume_unfinished()
                log.info("listening", socket=path, version=__version__, sandbox=sandbox.kind, resumed=resumed)
                async with anyio.create_task_group() as tasks:
                    tasks.start_soon(accept_forever, listener, service, config)
                    log.info("suspending turns", signal=(await anext(signals)).name)
                    tasks.cancel_scope.cancel()
    log.info("stopped")
