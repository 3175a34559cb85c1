import asyncio
import socket

import pytest

from agentd.rpc.listener import serve_client


async def test_a_connection_that_is_cancelled_as_data_comes_is_silent(rig, caplog):
    ours, theirs = socket.socketpair()
    ours.setblocking(False)
    loop = asyncio.get_running_loop()
    async with rig.open() as agent:
        with ours:
            serving = asyncio.create_task(serve_client(theirs, agent.service))
            ours.send(b"nonsense\n")
            await loop.sock_recv(ours, 4096)
            for _ in range(5):  # turns of the loop, until it waits for the socket
                await asyncio.sleep(0)
            ours.send(b"\n")
            loop.call_soon(serving.cancel)
            with pytest.raises(asyncio.CancelledError):
                await serving
    assert [record for record in caplog.records if record.name == "asyncio"] == []
