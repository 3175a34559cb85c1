"""Showing one turn as it goes, up to its result, across restarts of the daemon."""

from agentd.cli.asking import Asker
from agentd.cli.display import Display
from agentd.cli.link import Link
from agentd.cli.signals import Interrupted
from agentd.client import RpcError
from agentd.client._channel import Channel
from agentd.client._exchange import Exchange
from agentd.client._wire import Json


class NeverStarted(Interrupted):
    """The cancel came before any daemon had stored the turn."""


class Follower:
    def __init__(self, link: Link, exchange: Exchange, display: Display, keys: int | None) -> None:
        self._link, self._exchange, self._display = link, exchange, display
        self._asker = None if keys is None else Asker(keys, display)
        self._cancelling = self._announced = False
        link.say = self._say

    def cancel(self) -> None:
        """For a signal handler. It is asked again of each daemon, since the last may not have stored it."""
        self._cancelling = True
        if self._link.channel and self._turn_is_ours:
            self._link.channel.notify("turn/cancel", {"turn_id": self._exchange.turn_id})

    def result(self) -> Json:
        """Raises ConnectionError or RpcError once trying again is of no use."""
        with self._display.drawing(with_logs=not self._link.to_daemon):
            return self._follow()

    def _follow(self) -> Json:
        while True:
            try:
                return self._listen(self._attach())
            except (ConnectionError, RpcError) as error:
                self._link.retreat(self._exchange, error)

    def _say(self, text: str) -> None:
        self._display.say(f"\n{text}" if self._asker and self._asker.is_prompting else text)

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
        # Only the start that made the turn hears its deltas from the first.
        late = self._link.is_lost or exchange.answer.get("replayed", True)
        self._display.joined(exchange.answer, first=not self._announced, late=late)
        self._announced = True
        return channel

    def _listen(self, channel: Channel) -> Json:
        if self._asker:
            self._asker.take_up(channel)
        for item in channel.items():
            if item["type"] == "result":
                break
            self._exchange.take_item(item)
            self._link.is_lost = False
            if self._asker:
                self._asker.hear(item)
            self._display.hear(item)
            if self._asker:
                self._asker.ask(channel)
        return item
