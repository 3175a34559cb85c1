import pytest

from adapters.memory.store import FileMemory
from ports.memory import MemorySettings
from tests.skills.scenes import agent_at, scene_in, use


class Mind:
    """An agent folder and its memory, on one machine."""

    def __init__(self, top, scene, **settings):
        self.top, self.scene = top, scene
        self.path = top / "work/bot/MEMORY.md"
        self.configure(**settings)

    @classmethod
    async def at(cls, top, **settings):
        agent = agent_at(top / "work/bot", root=top / "work")
        return cls(top, await scene_in(top / "work", agent), **settings)

    def configure(self, **settings):
        self.memory = FileMemory(self.top / "home", MemorySettings(**settings))

    async def use(self, action, **arguments):
        return await use(self.memory, self.scene, action=action, **arguments)

    async def write(self, name, content):
        return await self.use("write", name=name, content=content)

    async def recall(self, room=100_000):
        return await self.memory.recall(self.scene, room)

    async def summarise(self, summary, replacing=None):
        await self.memory.add_summary(self.scene, summary, replacing)


def fact(name, content):
    return f"<!-- fact: {name} -->\n{content}\n<!-- /fact -->\n"


@pytest.fixture
async def mind(tmp_path):
    return await Mind.at(tmp_path.resolve())
