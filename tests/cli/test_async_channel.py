import asyncio
import socket

import pytest

from agentd.client._concurrent import _Channel


async def test_a_cancel_that_comes_with_data_is_silent(caplog):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        reading = asyncio.create_task(_Channel(ours).receive())
        for _ in range(5):  # turns of the loop, until it waits for the socket
            await asyncio.sleep(0)
        theirs.send(b"{}\n")
        asyncio.get_running_loop().call_soon(reading.cancel)
        with pytest.raises(asyncio.CancelledError):
            await reading
    assert caplog.records == []
