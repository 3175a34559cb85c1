"""A standing session as the loop keeps it, and short ways to write turns."""

import json
from types import SimpleNamespace

from adapters.mirror.file import FileMirror
from ports.agent_place import Place
from ports.agents import Agent


class Standing:
    def __init__(self, folder, state=None):
        self.folder, self.state = folder, state or folder
        self.place = Place("ana", str(folder), str(folder.parent), str(self.state))
        self.file, self.lock = self.state / "session.jsonl", self.state / "session.lock"
        self.mirror, self.trusted = FileMirror(), False
        self.history, self.digest, self.unmirrored = [], "", None

    def add(self, *messages):
        self.history += messages
        self.unmirrored = (self.unmirrored or 0) + len(messages)

    async def sync(self, *, crash=False, **options):
        scene = SimpleNamespace(agent=Agent(self.place, "", self.trusted))
        synced = await self.mirror.sync(scene, tuple(self.history), self.digest, self.unmirrored, **options)
        if synced.digest is not None and not crash:
            self.digest, self.unmirrored = synced.digest, None
            if synced.taken_in is not None:
                self.history = list(synced.taken_in)
        return synced

    async def take_in(self, *turns):
        self.file.write_bytes(jsonl(*turns))
        return await self.sync()

    def append(self, *turns):
        with self.file.open("ab") as file:
            file.write(jsonl(*turns))

    @property
    def turns(self):
        return [json.loads(line) for line in self.file.read_bytes().splitlines()]

    @property
    def texts(self):
        return [message.text for message in self.history]


def jsonl(*turns):
    return b"".join(
        (each if isinstance(each, bytes) else json.dumps(each).encode()) + b"\n" for each in turns
    )


def turn(role, *parts, **fields):
    return {"role": role, "parts": [{"text": p} if isinstance(p, str) else p for p in parts], **fields}


def asks(name="ls", id=None, **fields):
    return {"functionCall": {"name": name, "args": {"path": "."}, **({"id": id} if id else {})}, **fields}


def answers(output, name="ls", id=None):
    return {"functionResponse": {"name": name, "response": {"output": output}, **({"id": id} if id else {})}}


def blob(data, kind="image/png"):
    return {"inlineData": {"mimeType": kind, "data": data}}
