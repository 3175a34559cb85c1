"""The methods about usage."""

from agentd.rpc.peers import Peer
from agentd.rpc.shapes import Signature
from agentd.service.service import Service

METHODS: dict[str, Signature] = {}


class UsageMethods:
    _service: Service
    _peer: Peer
