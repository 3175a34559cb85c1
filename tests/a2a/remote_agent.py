"""The official SDK's server, on loopback, around an agent that does what its message's first word says."""

import asyncio
import socket
import threading

import uvicorn
from a2a import types
from a2a.helpers import new_task_from_user_message
from a2a.server.agent_execution import AgentExecutor
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes, create_rest_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from starlette.applications import Starlette

from tests.support.waiting import until


class RemoteAgent(AgentExecutor):
    def __init__(self):
        self.heard, self.contexts, self.cancelled, self.requests = [], [], [], []
        self.completed = []
        self.may_finish, self.may_accept = threading.Event(), threading.Event()
        self.in_place = None  # an ASGI app that answers the POSTs instead
        self._socket = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"
        self.card = types.AgentCard(
            name="Researcher",
            description="Looks things up.",
            version="1.2",
            capabilities=types.AgentCapabilities(),
            skills=[types.AgentSkill(id="find", name="Find", description="Finds papers.", tags=["papers"])],
        )
        self.offer(f"{self.url}/rpc")
        handler = DefaultRequestHandler(self, InMemoryTaskStore(), self.card)
        routes = [
            *create_agent_card_routes(self.card),
            *create_jsonrpc_routes(handler, "/rpc", enable_v0_3_compat=True),
            *create_rest_routes(handler, path_prefix="/rest"),
        ]
        self._app = Starlette(routes=routes)

    def offer(self, url, binding="JSONRPC", version="1.0"):
        del self.card.supported_interfaces[:]
        self.card.supported_interfaces.add(url=url, protocol_binding=binding, protocol_version=version)

    def __enter__(self):
        config = uvicorn.Config(self._serve, interface="asgi3", log_config=None, lifespan="off", ws="none")
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([self._socket],), daemon=True)
        self._thread.start()
        until(lambda: self._server.started)
        return self

    def __exit__(self, *_):
        self.may_accept.set()
        self.may_finish.set()
        self._server.should_exit = self._server.force_exit = True

    async def _serve(self, scope, receive, send):
        self.requests.append({name.decode(): value.decode() for name, value in scope["headers"]})
        app = self.in_place if self.in_place and scope["method"] == "POST" else self._app
        await app(scope, receive, send)

    async def execute(self, context, event_queue):
        self.heard.append(text := context.get_user_input())
        self.contexts.append(context.context_id)
        order, _, rest = text.partition(" ")
        updater = TaskUpdater(event_queue, context.task_id, context.context_id)
        if order == "reply":
            said = [types.Part(text=rest)]
            await event_queue.enqueue_event(
                types.Message(message_id="m", context_id=context.context_id, role="ROLE_AGENT", parts=said)
            )
            return
        if order == "hesitate":
            await _wait(self.may_accept)
        if context.current_task is None:
            await event_queue.enqueue_event(new_task_from_user_message(context.message))
        await updater.start_work()
        if order in ("slow", "hesitate", "ask"):
            await _wait(self.may_finish)
        if order == "ask":
            await updater.requires_input(updater.new_agent_message([types.Part(text=rest)]))
        elif order == "fail":
            await updater.failed(updater.new_agent_message([types.Part(text=rest)]))
        else:
            await updater.add_artifact([types.Part(text=rest)])
            await updater.complete()
            self.completed.append(context.task_id)

    async def cancel(self, context, event_queue):
        self.cancelled.append(context.task_id)
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


async def _wait(event):
    while not event.is_set():  # noqa: ASYNC110, as it is set from another thread
        await asyncio.sleep(0.005)
