"""What the server needs from each API."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, Literal, TypeAlias

from msgspec.structs import replace

from agentd.testing.failure import Cause, Failure
from agentd.testing.flavors import Flavor
from agentd.testing.request import Entry, Request
from agentd.testing.shape import Misshapen
from ports.providers import Api
from ports.script import ScriptedCall, ScriptedReply
from ports.values import JsonObject

# A fault cuts a stream after its last "opening" or "delta" frame. A hold pauses it after the first delta.
Role: TypeAlias = Literal["opening", "delta", "other"]


@dataclass(frozen=True, slots=True)
class Frame:
    data: bytes
    role: Role = "other"


DONE = Frame(b"data: [DONE]\n\n")


def encode(value: object) -> bytes:
    """JSON with Unicode left raw, as providers send it. Lone surrogates become JSON escapes."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="backslashreplace")


def event(payload: object, role: Role = "other", *, name: str | None = None, eol: bytes = b"\n") -> Frame:
    heading = b"event: " + name.encode() + eol if name else b""
    return Frame(heading + b"data: " + encode(payload) + eol * 2, role)


def with_cut_call(request: Request, reply: ScriptedReply) -> ScriptedReply:
    """A malformed call, in an API that has no error for one and passes it on as it is."""
    name = next(iter([call.name for call in reply.calls] + request.tools), "unknown")
    return replace(reply, fault=None, calls=(ScriptedCall(name, '{"cut": "sho'),))


class Dialect(ABC):
    api: ClassVar[Api]
    route: ClassVar[str]
    base_path: ClassVar[str] = ""  # the part of the route that the SDK expects in its base URL
    key_header: ClassVar[str] = "authorization"

    def __init__(self, flavor: Flavor) -> None:
        self.flavor = flavor

    @abstractmethod
    def read(self, body: JsonObject) -> Iterator[Entry]: ...

    @abstractmethod
    def check(self, request: Request) -> None:
        """Raises Failure or Misshapen if the real API would refuse the request."""

    @abstractmethod
    def misshapen(self, error: Misshapen) -> Failure: ...

    @abstractmethod
    def failure(self, cause: Cause, request: Request, window: int) -> Failure: ...

    @abstractmethod
    def malformed_call(self, request: Request, reply: ScriptedReply) -> ScriptedReply | Failure: ...

    @abstractmethod
    def error_body(self, failure: Failure) -> object: ...

    @abstractmethod
    def whole(self, request: Request, reply: ScriptedReply) -> object: ...

    @abstractmethod
    def stream(self, request: Request, reply: ScriptedReply, failure: Failure | None) -> Iterator[Frame]:
        """With a failure, the stream reports it after the content and does not end normally."""

    def fails_in_stream(self, reply: ScriptedReply) -> bool:
        """Whether a scripted failure comes inside a 200 stream rather than as a status."""
        return reply.fault == "overloaded" or bool(reply.text or reply.reasoning or reply.calls)

    def retry_headers(self, seconds: float) -> dict[str, str]:
        return {"retry-after": f"{-(-seconds // 1):.0f}", "retry-after-ms": f"{seconds * 1000:.0f}"}
