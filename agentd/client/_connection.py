"""A blocking connection that is made anew when the daemon goes away."""

import os
import time
from collections.abc import Iterator

from agentd.client import _wire
from agentd.client._channel import Channel
from agentd.client._exchange import Exchange
from agentd.client._wire import Json, RpcError


class Connection:
    def __init__(self, path: str | os.PathLike[str] | None, channel: Channel | None = None) -> None:
        self._path, self.channel = path, channel

    def complete(self, exchange: Exchange) -> Json:
        while True:
            try:
                exchange.take_answer(self.reach(exchange).call(*exchange.request()))
            except (ConnectionError, RpcError) as error:
                self.retreat(exchange, error)
            else:
                return exchange.answer

    def stream(self, exchange: Exchange) -> Iterator[Json]:
        while True:
            try:
                channel = self.reach(exchange)
                exchange.take_answer(channel.call(*exchange.request()))
                for item in channel.items():
                    exchange.take_item(item)
                    yield item
            except (ConnectionError, RpcError) as error:
                self.retreat(exchange, error)
            else:
                return

    def reach(self, exchange: Exchange) -> Channel:
        """A channel that is ready for the exchange's request."""
        timeout = exchange.patience.timeout
        if self.channel is None:
            self.channel = Channel(_wire.connect(self._path, timeout))
        if timeout:
            self.channel.call("daemon/status", {}, timeout)
        exchange.reached()
        if exchange.needs_lookup:
            try:
                self.channel.call("turn/get", {"turn_id": exchange.turn_id})
            except RpcError as refusal:
                exchange.take_lookup(refusal)
            else:
                exchange.take_lookup(None)
        return self.channel

    def retreat(self, exchange: Exchange, error: ConnectionError | RpcError) -> None:
        """Pause before the next try. Raises if there is to be none."""
        pause = exchange.pause_after(error)
        self.note_outage(exchange, error)
        self.close()
        time.sleep(pause)

    def note_outage(self, exchange: Exchange, error: ConnectionError | RpcError) -> None:
        """Before each pause."""

    def close(self) -> None:
        channel, self.channel = self.channel, None
        if channel:
            channel.close()
