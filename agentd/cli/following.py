"""Showing one turn as it goes, up to its result, across restarts of the daemon."""

from argparse import Namespace
from typing import TYPE_CHECKING

from agentd.cli import terminal
from agentd.cli.asking import Asker
from agentd.cli.link import Link
from agentd.cli.render import Narrator
from agentd.cli.signals import Interrupted
from agentd.client import RpcError
from agentd.client._channel import Channel
from agentd.client._exchange import Exchange
from agentd.client._wire import Json

if TYPE_CHECKING:
    from agentd.bridges.ag_ui import AgUiRun


class NeverStarted(Interrupted):
    """The cancel came before any daemon had stored the turn."""


class Follower:
    def __init__(
        self, link: Link, exchange: Exchange, arguments: Namespace, keys: int | None, ui: "AgUiRun | None"
    ) -> None:
        self._link, self._exchange, self._ui = link, exchange, ui
        self._asker = None if keys is None else Asker(keys)
        self._quiet, self._jsonl = arguments.quiet, arguments.output == "jsonl"
        self._narrator = None if self._quiet or self._jsonl or ui else Narrator()
        self._held: list[str] = []
        self._cancelling = self._announced = self._lost = False

    def cancel(self) -> None:
        """For a signal handler. It is asked again of each daemon, since the last may not have stored it."""
        self._cancelling = True
        if self._link.channel and self._turn_is_ours:
            self._link.channel.notify("turn/cancel", {"turn_id": self._exchange.turn_id})

    def result(self) -> Json:
        """Raises ConnectionError or RpcError once trying again is of no use."""
        while True:
            try:
                return self._listen(self._attach())
            except (ConnectionError, RpcError) as error:
                pause = self._exchange.pause_after(error)
                if not (self._lost or self._quiet):
                    gap = "\n" if self._asker and self._asker.is_prompting else ""
                    patience = self._exchange.patience.seconds
                    terminal.progress(f"{gap}agentd: {error}; trying again for up to {patience:g} s")
                self._lost = True
                self._link.retreat(pause)

    @property
    def _turn_is_ours(self) -> bool:
        """Until the start is answered, an id that was given may be another request's."""
        return bool(self._exchange.answer or self._exchange.is_new)

    def _attach(self) -> Channel:
        exchange = self._exchange
        channel = self._link.reach(exchange)
        if self._cancelling and self._turn_is_ours:
            try:
                channel.call("turn/cancel", {"turn_id": exchange.turn_id})
            except RpcError as error:
                if error.kind == "not_found" and not exchange.answer:
                    raise NeverStarted from None
                raise
        exchange.take_answer(channel.call(*exchange.request()))
        if self._cancelling:
            self.cancel()
        if self._ui:  # only the start that made the turn hears its deltas from the first
            self._ui.joined(exchange.answer, late=self._lost or exchange.answer.get("replayed", True))
        if self._narrator and not self._announced:
            terminal.progress(f"session {exchange.answer['session_id']}, turn {exchange.turn_id}")
        self._announced = True
        return channel

    def _listen(self, channel: Channel) -> Json:
        if self._asker:
            self._asker.take_up(channel)
        for item in channel.items():
            if item["type"] == "result":
                break
            self._exchange.take_item(item)
            self._lost = False
            if self._asker:
                self._asker.hear(item)
            if self._ui:
                self._ui.hear(item)
            elif self._jsonl:
                terminal.show_json(item)
            elif self._narrator:
                self._held += self._narrator.lines(item)
                self._narrate()
            if self._asker:
                self._asker.ask(channel)
        return item

    def _narrate(self) -> None:
        """News of other children waits while a person is asked, so that the prompt stays below its call."""
        if not (self._asker and self._asker.is_prompting):
            for line in self._held:
                terminal.progress(line)
            self._held.clear()
