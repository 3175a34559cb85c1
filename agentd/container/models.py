"""The adapters that reach models."""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
from anyio import to_thread

from agentd import places
from agentd.container.agents import folder_agents
from agentd.container.extensions import Extensions
from agentd.container.plugins import load_plugins
from agentd.container.vendors import open_vendors
from agentd.settings import Settings
from agentd.systemd.credentials import environment
from ports.errors import UsageError
from ports.judge import Judge
from ports.model import Model
from ports.model_choice import ModelChoice
from ports.runtimes import Runtimes

if TYPE_CHECKING:
    from adapters.models.router import ModelRouter


async def model_router(settings: Settings) -> "ModelRouter":
    """For use without the service, where a vendor's CLI can be described but not run."""
    from adapters.sandbox.choose import choose_sandbox

    environ, home = await to_thread.run_sync(environment), Path(places.home())
    plugins = await to_thread.run_sync(load_plugins, settings, home, Extensions())
    async with open_vendors(home) as vendors:
        clis = vendors.models(
            settings, environ, choose_sandbox(settings.sandbox.kind), is_guarded=plugins.has_guards
        )
    return router_for(
        settings, environ, {**clis, **plugins.extensions.models}, folder_agents(settings, home, environ)
    )


def router_for(
    settings: Settings, environ: Mapping[str, str], others: Mapping[str, Model], runtimes: Runtimes
) -> "ModelRouter":
    """It holds nothing to close until its first request."""
    from adapters.models.router import ModelRouter
    from adapters.script.model import ScriptModel

    return ModelRouter(
        settings.providers, settings.models, environ, {"script": ScriptModel(), **others}, runtimes
    )


@asynccontextmanager
async def closing(router: "ModelRouter") -> AsyncIterator["ModelRouter"]:
    try:
        yield router
    finally:
        with anyio.CancelScope(shield=True):
            await router.aclose()


@asynccontextmanager
async def open_judge(settings: Settings, model: str | None) -> AsyncIterator[tuple[Judge, ModelChoice]]:
    """The judge alone, on that model, or else its own, or else the default one."""
    from adapters.judge.model_judge import ModelJudge

    async with closing(await model_router(settings)) as models:
        name = model or settings.judge.model or settings.model or models.default_model()
        if not name:
            raise UsageError("no model is set: pass --model provider/name, or put judge.model in the config")
        choice = (await models.describe(name, os.getcwd())).choice
        yield ModelJudge(models, settings.judge.model_copy(update={"model": None})), choice
