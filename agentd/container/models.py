"""The adapters that reach models."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

import anyio
from anyio import to_thread

from agentd.settings import Settings
from agentd.systemd.credentials import environment
from ports.errors import UsageError
from ports.judge import Judge
from ports.model import ModelChoice

if TYPE_CHECKING:
    from adapters.models.router import ModelRouter


async def model_router(settings: Settings) -> "ModelRouter":
    """It holds nothing to close until its first request."""
    from adapters.models.router import ModelRouter
    from adapters.script.model import ScriptModel

    keys = await to_thread.run_sync(environment)
    return ModelRouter(settings.providers, settings.models, keys, {"script": ScriptModel()})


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
