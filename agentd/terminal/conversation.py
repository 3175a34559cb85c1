"""One session as a chat has it: what is known of it, and what can be asked of it."""

import os
from collections import deque
from collections.abc import Callable
from contextlib import aclosing, suppress

import anyio

from agentd.bridges.backend import Backend
from agentd.client import RpcError
from agentd.client._wire import Json
from agentd.terminal.page import Page
from agentd.terminal.story import Story, opens_a_turn, settings_in
from agentd.terminal.text import dotted
from ports.bell import Bell

OWN_MODEL = "runtime/"  # and an agent's folder
_REPLAYED_TURNS, _REPLAYED_EVENTS = 5, 1000
_RETRY = 0.3  # seconds
_CHANGES_STATE = ("turn.", "approval.", "child.", "mode.", "model.replied")


class Conversation:
    def __init__(
        self, backend: Backend, settings: Json, session_id: str | None = None, page: Page | None = None
    ) -> None:
        self.backend, self.story = backend, Story(page)
        self.settings = settings  # of the turns that it starts
        self.defaults: Json = {}  # the service's, for what those leave open
        self.session_id = session_id or f"session_{os.urandom(10).hex()}"
        self.session: Json | None = None
        self.open_turns: list[Json] = []
        self.approvals: list[Json] = []
        self.is_connected = True
        self._after = 0
        self._steers: deque[str] = deque(maxlen=100)
        self._exists, self._stale = anyio.Event(), Bell()

    @property
    def is_stored(self) -> bool:
        return self._exists.is_set()

    def setting(self, name: str) -> str:
        return self.settings[name] or self.defaults.get(name) or ""

    def in_force(self, name: str) -> str:
        """The running turn's, which another client may have chosen, or else the next one's."""
        running = self.story.settings.get(self.open_turns[0]["turn_id"], {}) if self.open_turns else {}
        return running.get(name) or self.setting(name)

    async def open(self, *, must_exist: bool = False, keeps_cwd: bool = False, inherits: bool = True) -> None:
        """Raises RpcError for settings that every turn would be refused for.

        If it `inherits`, the session's last turn fills in the settings that are open.
        """
        try:
            await self.refresh()
        except RpcError as error:
            if must_exist or error.kind != "not_found":
                raise
        if self.session and keeps_cwd:
            self.settings["cwd"] = self.session["cwd"]
        where = "" if self.backend.to_daemon else "no daemon"
        self.story.page.note(dotted(f"session {self.session_id}", self.settings["cwd"], where))
        if self.session:
            self._exists.set()
            last = await self._replay(self.session)
            kept = last if inherits else {"mode": self.session["mode"]}
            self.settings |= {name: self.settings[name] or value for name, value in kept.items()}
        self.defaults["model"] = await self._agents_model() or (await self.backend.status())["model"]
        try:
            self.defaults |= await self.gate(self.settings["mode"])
        except RpcError as error:
            if not self.session:
                raise
            self.story.page.warn(str(error))  # it can still be watched

    async def gate(self, mode: str | None) -> Json:
        """The mode and the approver that a turn would have. Raises RpcError if it would be refused."""
        asked = {name: self.settings.get(name) for name in ("cwd", "approver", "agent", "assume")}
        probe = {"tool": "list_files", "arguments": {}}
        explained = await self.backend.call("policy/explain", **probe, **asked, mode=mode)
        return {name: explained[name] for name in ("mode", "approver")}

    async def refresh(self) -> None:
        found = await self.backend.session(self.session_id)
        self.session, self.open_turns = found["session"], found["open_turns"]
        self.approvals = (
            (await self.backend.approvals(self.session_id))["approvals"] if self.open_turns else []
        )

    async def follow(self, on_news: Callable[[], None]) -> None:
        """Until it is cancelled, however often the daemon goes away."""
        await self._exists.wait()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._keep_fresh, on_news)
            is_suspended = any(turn["status"] == "suspended" for turn in self.open_turns)
            if is_suspended or not self.backend.to_daemon:
                tasks.start_soon(self.resume)
            while True:
                try:
                    await self._listen(on_news)
                except (ConnectionError, RpcError) as error:
                    if isinstance(error, RpcError) and not error.retryable:
                        self.story.page.warn(f"{error}; /new starts another session")
                        break
                    if self.is_connected:
                        self.story.page.warn(f"{error}; waiting for it to come back")
                    self.is_connected = False
                on_news()
                await anyio.sleep(_RETRY)
        on_news()

    async def resume(self) -> None:
        """A turn whose process is gone goes on only if somebody waits for it."""
        try:
            for turn in self.open_turns[:1]:
                await self.backend.wait(turn["turn_id"])
        except (ConnectionError, RpcError) as error:
            self.story.page.warn(str(error))

    async def say(self, text: str, attachments: list[Json]) -> None:
        """It steers the running turn, if there is one."""
        try:
            if self.open_turns:
                self._steers.append(await self.start(text, attachments=attachments, delivery="steer"))
            else:
                await self.start(text, attachments=attachments)
        except RpcError as error:
            if error.kind != "usage" or not self.open_turns:
                raise
            await self.backend.steer(self.session_id, text)  # that turn has other settings than ours
            if attachments:
                self.story.page.warn("that turn takes only text, so the issues were left out")

    async def start(self, prompt: str, **more: object) -> str:
        turn_id = f"turn_{os.urandom(10).hex()}"
        self.story.queued[turn_id] = prompt
        ids = {"session_id": self.session_id, "turn_id": turn_id}
        try:  # the subscription brings its events, but only one that is followed counts as attended
            await self.backend.call(
                "turn/start",
                **self.settings,
                **ids,
                **more,
                prompt=prompt,
                follow=True,
                deltas=False,
                attend=True,
            )
        except BaseException:
            self.story.queued.pop(turn_id, None)
            raise
        self.open_turns = self.open_turns or [{**ids, "status": "queued"}]
        self._exists.set()
        self._stale.ring()
        return turn_id

    async def cancel(self) -> None:
        """With our messages that wait for it, first: each would otherwise run as a turn of its own."""
        turns = (await self.backend.session(self.session_id))["open_turns"] if self.is_stored else []
        ids = [turn["turn_id"] for turn in turns]
        for turn_id in (*(one for one in ids[1:] if one in self._steers), *ids[:1]):
            await self.backend.cancel(turn_id)

    async def _agents_model(self) -> str | None:
        if agent := self.settings["agent"]:
            with suppress(RpcError):  # it has no folder, or the gate will say what is wrong
                found = await self.backend.call("agent/inspect", agent=agent, cwd=self.settings["cwd"])
                return f"{OWN_MODEL}{found['place']['folder']}" if found["model"] else None
        return None

    async def _replay(self, session: Json) -> Json:
        """Returns the settings that it last ran with."""
        self._after, events = max(session["last_seq"] - _REPLAYED_EVENTS, 0), []
        while self._after < session["last_seq"] and (page := await self._page()):
            events += page
            self._after = page[-1]["seq"]
        starts = [place for place, event in enumerate(events) if opens_a_turn(event)]
        recent = events[starts[-_REPLAYED_TURNS:][0] :] if starts else events
        if recent and recent[0]["seq"] > 1:
            self.story.page.note(f"`agentd show {self.session_id}` prints what came before")
        last: Json = {"model": session["model"], "agent": session["agent"]}
        for event in recent:
            self.story.hear(event)
            last |= settings_in(event)
        last["mode"] = session["mode"] or last.get("mode")
        if self.open_turns and not any(event["type"] == "turn.started" for event in recent):
            self.story.take_as_running()
        return last

    async def _page(self) -> list[Json]:
        return list((await self.backend.events(self.session_id, self._after))["events"])

    async def _listen(self, on_news: Callable[[], None]) -> None:
        # A backend without patience, so that an outage is told of at once.
        backend = Backend(0) if self.backend.to_daemon else self.backend
        params = {"session_id": self.session_id, "after": self._after, "attend": True}
        async with aclosing(backend.turn_items("session/subscribe", params)) as items:
            async for item in items:
                if item["type"] != "joined":
                    self._hear(item)
                elif not self.is_connected:
                    self.is_connected = True
                    self.story.rejoin()
                    self.story.page.note("reconnected")
                    self._stale.ring()
                on_news()

    def _hear(self, item: Json) -> None:
        is_ours = item["type"] == "turn.accepted" and item["data"]["turn_id"] in self.story.queued
        self.story.hear(item)
        self._after = item.get("seq", self._after)
        if item["type"] == "mode.changed":  # by an approved plan, or by another client
            self.settings["mode"] = item["data"]["mode"]
        elif is_ours and not self.settings["model"]:  # an agent has a model of its own
            self.defaults["model"] = settings_in(item).get("model", self.defaults["model"])
        if item["type"].startswith(_CHANGES_STATE):
            self._stale.ring()

    async def _keep_fresh(self, on_news: Callable[[], None]) -> None:
        while True:
            with suppress(ConnectionError, RpcError):  # the subscription meets the same, and tells of it
                await self.refresh()
            on_news()
            await self._stale.wait()
