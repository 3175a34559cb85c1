"""One request and its streamed response, under the idle timeout."""

import asyncio
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

import anyio

from adapters.models.reader import Reader
from adapters.models.target import Target
from adapters.models.transcript import Body
from adapters.models.transports.base import Disconnected
from ports.model import ModelError

if TYPE_CHECKING:
    from adapters.models.transports.keep_alive import KeepAlive

USAGE_PATIENCE = 5.0  # for the usage that may follow a whole reply
CLOSE_PATIENCE = 0.25  # for the end of the response, without which the connection cannot be used again


async def exchange(
    transport: "KeepAlive", target: Target, body: Body, headers: Mapping[str, str], reader: Reader
) -> None:
    """Feed the response to the reader. Once the reply is whole, nothing the connection does can lose it."""
    idle_timeout, address = target.provider.settings.idle_timeout, target.provider.shown_address
    slack = idle_timeout / 50  # moving a deadline costs more than reading a delta, so it moves in steps
    clock = asyncio.get_running_loop().time  # anyio's clock, without looking up its back end each time
    allowed = target.provider.settings.request_timeout or math.inf
    end = clock() + allowed
    answered = closing = False
    move_at = clock() + slack

    def on_answer() -> None:
        nonlocal answered
        answered = True

    def on_chunk(chunk: bytes) -> None:
        nonlocal closing, move_at
        events = reader.events
        reader.feed(chunk)
        if reader.ended:
            if not closing:
                closing = True
                silence.deadline = clock() + CLOSE_PATIENCE
        elif reader.complete:
            if reader.events > events:  # keep-alive comments must not hold a whole reply back
                silence.deadline = min(clock() + min(idle_timeout, USAGE_PATIENCE), end)
        elif (now := clock()) >= move_at:
            move_at = now + slack
            silence.deadline = min(move_at + idle_timeout, end)

    try:
        with anyio.move_on_after(min(idle_timeout + slack, allowed)) as silence:
            await transport.stream(target.model, body, headers, on_answer, on_chunk)
    except Disconnected as cause:
        if not answered:
            advice = "Check that the server is up, and that this is the right base URL."
            raise ModelError("unavailable", f"no answer from {address} ({cause}). {advice}") from None
        if not reader.complete:
            reader.raise_stray_error()
            raise ModelError("unavailable", f"the connection broke during the reply ({cause})") from None
    if silence.cancelled_caught and not (reader.complete or reader.ended):
        if clock() >= end:
            raise ModelError("timeout", f"no whole reply came from {address} within {allowed:g} s")
        waited_for = "the rest of the reply" if answered else f"an answer from {address}"
        raise ModelError("timeout", f"nothing came for {idle_timeout:g} s while waiting for {waited_for}")
