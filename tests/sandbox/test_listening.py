"""Hearing that a background command has begun to listen."""

import socket

import pytest

from adapters.sandbox import job, listening
from tests.sandbox.support import WITH_PYTHON, python, until

_LISTENS_LATER = """
import os, socket, time
server = socket.socket(socket.{family})
server.bind({address})
pair = socket.socketpair()
print("bound", flush=True)
while not os.path.exists("go"):
    time.sleep(0.01)
server.listen()
time.sleep(300)
"""


@pytest.fixture
def looks(monkeypatch):
    answers = []

    def look(leader):
        answers.append(listening.is_listening(leader))
        return answers[-1]

    monkeypatch.setattr(job, "is_listening", look)
    monkeypatch.setattr(job, "_LISTENING_SECONDS", 0.002)
    return answers


@pytest.mark.parametrize(
    ("family", "address", "lists_children"),
    [("AF_INET", "('127.0.0.1', 0)", True), ("AF_UNIX", "'socket'", True), ("AF_UNIX", "'socket'", False)],
)
async def test_it_is_told_once_and_only_of_the_commands_own_socket(
    shell, root, looks, monkeypatch, family, address, lists_children
):
    if not lists_children:
        monkeypatch.setattr(listening, "_lists_children", lambda: False)
    heard = []
    script = f"({python(_LISTENS_LATER.format(family=family, address=address))} &); sleep 300"
    options = {"env": WITH_PYTHON, "neighbourhood": "ours", "network": ("example.test",)}
    with socket.create_server(("127.0.0.1", 0)):
        async with shell.running(script, on_listening=lambda: heard.append(True), **options):
            before = len(looks)
            await until(lambda: len(looks) > before + 1 or heard)
            assert not heard
            (root / "go").touch()
            await until(lambda: heard)
            await shell.succeeds("true", **options)
    assert (heard, looks.count(True)) == ([True], 1)
