"""What a client may ask of a turn."""

import hashlib
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from ports.capabilities import Capabilities
from ports.messages import Message
from ports.turns import Chore
from ports.values import JsonObject

Id = Annotated[str, Meta(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f\x7f-\x9f]*(?![\s\S])")]
Count = Annotated[int, Meta(gt=0, le=2**53)]
Amount = Annotated[float, Meta(gt=0)]


class Request(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    pass


class RequestedLimits(Request, frozen=True):
    max_steps: Count | None = None
    max_tokens: Count | None = None
    max_cost: Amount | None = None
    timeout: Amount | None = None


class Attachment(Request, frozen=True):
    data: str  # base64
    media_type: str | None = None  # checked against the data
    name: str = "attachment"


class TurnRequest(Request, frozen=True):
    prompt: str
    cwd: str
    session_id: Id | None = None
    turn_id: Id | None = None
    agent: str | None = None
    model: str | None = None
    mode: str | None = None
    approver: str | None = None
    delivery: Literal["queue", "steer"] = "queue"
    limits: RequestedLimits = RequestedLimits()
    env: dict[str, str] = {}  # for commands; PATH replaces the daemon's
    schema: JsonObject | None = None
    attachments: tuple[Attachment, ...] = ()
    tools: bool = True
    capabilities: Capabilities | None = None
    history: tuple[Message, ...] = ()  # to go on from, in place of the session's own
    traceparent: str | None = None  # W3C; one that is not valid is ignored, as that standard asks
    deadline: Amount | None = None  # Unix time, after which nothing more of the turn runs
    # `generate` answers what the history ends with. It and the chores but `add` take an empty prompt.
    task: Literal["answer", "generate"] | Chore = "answer"

    @property
    def chore(self) -> Chore | None:
        return None if self.task in ("answer", "generate") else self.task

    def fingerprint(self) -> str:
        """Equal for a repeat of the request, also from a CI job with another PATH and fresh tokens."""
        fields = {name: getattr(self, name) for name in TurnRequest.__struct_fields__}
        names = {name: "" for name in self.env if name != "PATH"}
        fields.update(session_id=None, turn_id=None, traceparent=None, env=names)
        essence = TurnRequest(**fields)  # encoded without defaults, so a new option keeps old fingerprints
        return hashlib.sha256(msgspec.json.encode(essence, order="sorted")).hexdigest()
