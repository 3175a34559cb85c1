"""`agentd worker`: the service with no front door, which runs the turns that Temporal hands it."""

import anyio
import structlog

from agentd import __version__
from agentd.config import load_settings
from agentd.container import open_service
from agentd.lifecycle import SIGNALS, Lifecycle, prepare_process, wait_for_servers
from agentd.settings import Settings

log = structlog.get_logger()


def work() -> None:
    settings = load_settings()
    prepare_process(settings)
    wait_for_servers(settings, as_worker=True)
    anyio.run(_work, settings)


async def _work(settings: Settings) -> None:
    with anyio.open_signal_receiver(*SIGNALS) as signals:
        async with open_service(settings, as_worker=True, adopt_orphans=True) as service:
            life = _Worker(service, signals, ("limits.max_concurrent_turns",))
            sandbox = await life.warn_of_gaps()
            await service.resume_unfinished()
            log.info("working", host=settings.cluster.host_name, version=__version__, sandbox=sandbox)
            await life.run()
    log.info("stopped")


class _Worker(Lifecycle):
    async def describe_turns(self) -> str:
        """Its own. Hundreds of workers must not each count the whole journal's."""
        slots = self._started_with.limits.max_concurrent_turns
        return f"{self._service.running_here} running here, of at most {slots}"
