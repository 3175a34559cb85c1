from contextlib import AsyncExitStack

import pytest

from adapters.models.router import ModelRouter
from ports.model import ModelError
from ports.providers import ModelSettings, ProviderSettings
from tests.models.replay import ReplayServer
from tests.models.streams import APIS
from tests.models.support import KEY, request_for


@pytest.fixture(params=APIS)
def api(request):
    return request.param


@pytest.fixture
async def server():
    async with ReplayServer() as replay:
        yield replay


@pytest.fixture
async def make_router():
    async with AsyncExitStack() as routers:

        def make(providers=None, models=None, environ=None, extra=None):
            router = ModelRouter(
                {name: ProviderSettings(**table) for name, table in (providers or {}).items()},
                {name: ModelSettings(**table) for name, table in (models or {}).items()},
                environ or {},
                extra or {},
            )
            routers.push_async_callback(router.aclose)
            return router

        yield make


class Client:
    def __init__(self, router, server, name="p/m"):
        self.router = router
        self.deltas = []
        self._server = server
        self._name = name

    async def ask(self, answer, messages=None, **fields):
        self._server.add(answer)
        request = request_for(self._name, messages, **fields)
        return await self.router.reply(request, lambda *delta: self.deltas.append(delta))

    async def failure(self, answer, **fields):
        with pytest.raises(ModelError) as caught:
            await self.ask(answer, **fields)
        return caught.value

    def streamed(self, wanted="text"):
        return "".join(text for channel, text in self.deltas if channel == wanted)


@pytest.fixture
def connect(server, make_router):
    """A client of the replay server, as the model p/m."""

    def make(api, *, model=None, environ=None, **provider):
        table = {"api": api, "base_url": server.url, "api_key_env": "P_KEY", **provider}
        return Client(
            make_router({"p": table}, {"p/m": model or {}}, {"P_KEY": KEY, **(environ or {})}), server
        )

    return make


@pytest.fixture
def client(connect, api):
    return connect(api)
