"""A scripted model server that speaks four APIs and refuses what the real ones refuse."""

from agentd.testing.request import Request
from agentd.testing.server import ScriptedServer

__all__ = ["Request", "ScriptedServer"]
