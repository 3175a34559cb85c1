"""A job that listens on a socket."""

import pytest

from bench.cluster.servers import free_port
from tests.background.support import read, results, starts
from tests.sandbox.support import WITH_PYTHON, python, working_sandbox
from tests.support.scripts import bash

_SERVER = """
import socket
server = socket.create_server(("127.0.0.1", {port}))
print("serving")
while True:
    with server.accept()[0] as client:
        client.sendall(b"hello")
"""
_CLIENT = """
import socket
try:
    print(socket.create_connection(("127.0.0.1", {port})).recv(5).decode())
except OSError:
    print("unreachable")
"""


@pytest.mark.parametrize("kind", ["bubblewrap", "landlock", "off"])
async def test_a_server_is_not_waited_for_and_only_its_session_reaches_it(rig, monkeypatch, kind):
    await working_sandbox(kind)
    monkeypatch.setenv("PATH", WITH_PYTHON["PATH"])
    port = free_port()
    server, fetch = (
        starts(python(_SERVER.format(port=port)).replace("-IS", "-ISu")),
        bash(python(_CLIENT.format(port=port))),
    )
    config = {"sandbox": {"kind": kind}, "background": {"wait_at_end": 3600}}
    async with rig.open(server, read(until="serving"), fetch, "Up.", config=config) as agent:
        assert (await agent.run()).text == "Up."
        assert results(rig.server)[-1] == "hello", results(rig.server)
        rig.server.add(fetch, "Still up.", fetch, "Not mine.")
        await agent.run()
        assert results(rig.server)[-1] == "hello"
        await agent.run(session_id="other")
        assert results(rig.server) == ["hello" if kind == "off" else "unreachable"]
