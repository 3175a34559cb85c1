"""The methods about rewinds."""

from agentd.rpc.peers import Peer
from agentd.rpc.shapes import Signature
from agentd.service.service import Service

METHODS: dict[str, Signature] = {}


class RewindMethods:
    _service: Service
    _peer: Peer
