import json
from types import SimpleNamespace

from adapters.folders.store import FolderAgents

SECRET = "private-0123456789"
OPEN = SimpleNamespace(may_read=lambda path: True)


def put(top, files):
    """A dict is written as JSON, and a Path becomes a symlink to it."""
    for name, content in files.items():
        path = top / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if path.is_symlink():
            path.unlink()
        if isinstance(content, dict):
            content = json.dumps(content)
        if isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
            if path.read_bytes().startswith(b"#!"):
                path.chmod(0o755)
        else:
            path.unlink(missing_ok=True)
            path.symlink_to(content)


class Workspace:
    """A workspace with the agent `ana`, beside an operator's folder and a private file."""

    def __init__(self, top):
        self.top, self.root, self.operator = top, top / "ws", top / "operator"
        self.folder, self.private = self.root / "ana", top / "private.md"
        self.environ, self.operator_keys = {}, {}
        self.agents = FolderAgents([self.operator], top / "home", self.environ, self.operator_keys)
        put(top, {"ws/WACKYPUB_ROOT": "", "ws/ana/AGENTS.md": "Be Ana.", "private.md": f"KEY={SECRET}"})

    def put(self, files):
        put(self.folder, files)

    async def find(self, name="ana"):
        return await self.agents.find(name, str(self.root))

    async def load(self, files=None, rules=OPEN, name="ana"):
        self.put(files or {})
        return await self.agents.load(await self.find(name), rules)

    async def runtime(self, content=None):
        self.put({} if content is None else {"runtime.json": content})
        return await self.agents.runtime(str(self.folder))

    async def trust(self):
        assert await self.agents.trust(str(self.folder))
