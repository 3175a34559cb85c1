"""The methods about console."""

from agentd.rpc.peers import Peer
from agentd.rpc.shapes import Signature
from agentd.service.service import Service

METHODS: dict[str, Signature] = {}


class ConsoleMethods:
    _service: Service
    _peer: Peer
