"""What the families of methods are declared with."""

from typing import Annotated, NamedTuple

from msgspec import Meta

from agentd.service.requests import Id, Request
from ports.values import Value

Seq = Annotated[int, Meta(ge=0, le=2**53)]
PageSize = Annotated[int, Meta(ge=1, le=1000)]


class Signature(NamedTuple):
    params: type[Request]
    result: type[Value]


class NoParams(Request, frozen=True):
    pass


class TurnParams(Request, frozen=True):
    turn_id: Id


class SessionParams(Request, frozen=True):
    session_id: Id
