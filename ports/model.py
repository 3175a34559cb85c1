"""The model port: one streamed attempt at one reply. Retries and fallback belong to the loop."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal, Protocol, TypeAlias

from msgspec import Struct

from ports.activity import Activity
from ports.errors import AgentdError
from ports.messages import AssistantMessage, Message
from ports.model_choice import ModelChoice
from ports.scene import Scene
from ports.tools import ToolSpec
from ports.usage import Usage
from ports.values import JsonObject, Value

StopReason: TypeAlias = Literal["end", "length", "refusal"]
OnDelta: TypeAlias = Callable[[Literal["text", "reasoning"], str], None]

STAND_IN_PREFIX = "native_"  # of the unlisted tools that stand in at the gate for a model's own

ModelErrorKind: TypeAlias = Literal[
    "auth",  # the key is missing, wrong or not permitted
    "model_not_found",
    "bad_request",  # the same request would be refused again
    "context_overflow",
    "quota",  # a spent daily or monthly allowance, or no credit
    "refusal",  # the provider blocked the prompt or the reply
    "rate_limit",
    "unavailable",  # overload, a 5xx, a failed connection, or a stream that broke off
    "timeout",  # the stream went silent
    "empty_reply",  # the stream ended with neither text nor a call
    "bad_generation",  # the provider rejected the model's own call; feedback helps
    "stale_signature",  # replayed reasoning was refused; dropping it helps
]


class ModelInfo(Value, frozen=True):
    choice: ModelChoice
    priced: bool
    context_window: int | None = None  # tokens
    keeps_context: bool = False  # it holds the conversation itself, so agentd never compacts for it
    counts_reasoning: bool = True  # whether earlier reasoning takes room in its window
    sees_images: bool = True
    image_side: int | None = None  # pixels, if it has a bound of its own
    takes_steers: bool = True  # if not, they wait until it has answered
    # What a turn may not ask of it, each with the reason: "attachments", "mode:readonly" and so on.
    lacks: Mapping[str, str] = {}


class ModelRequest(Struct, frozen=True):
    model: ModelChoice
    system: str
    tools: Sequence[ToolSpec]  # sorted by name
    messages: Sequence[Message]  # starts with a user message, and never ends with an assistant's
    # Replies before this index were signed under another prefix: their `native` is not sent.
    signed_from: int = 0
    session_id: str = ""
    # The adapter's own scratch space, for history it has already encoded. While the same dict
    # comes back, model name, system, tools and signed_from are unchanged and messages only grow.
    memo: dict[str, Any] = {}
    # For around any wait before the request is sent, where the turn can be suspended at no loss.
    unsent: Callable[[], AbstractContextManager[None]] = nullcontext
    unseen_replies: int = 0  # the session's replies and summaries that are not among the messages
    scene: Scene | None = None  # None when it is not a turn's own step: for a judge, a summary, an image
    # Journals an activity, and returns once it is on disk. The second argument, unless it is None, is the
    # provider's state in this session from now on. It raises after a step that reaches a limit.
    report: Callable[[Activity, JsonObject | None], Awaitable[None]] | None = None
    kept: JsonObject | None = None  # the latest such state


class Reply(Value, frozen=True):
    message: AssistantMessage
    usage: Usage
    stop: StopReason = "end"  # the loop goes on if and only if there are calls, so a refusal has none


class ModelError(AgentdError):
    def __init__(
        self,
        kind: ModelErrorKind,
        message: str,
        *,
        retry_after: float | None = None,
        usage: Usage | None = None,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.retry_after = retry_after  # seconds, where the provider said
        self.usage = usage  # what the failed attempt cost, where the provider said


class Model(Protocol):
    async def describe(self, name: str, cwd: str) -> ModelInfo:
        """Resolve `provider/model[/effort]` without a request. Raises UsageError if it is unusable."""

    async def reply(self, request: ModelRequest, on_delta: OnDelta) -> Reply:
        """Make exactly one attempt. Raises ModelError."""
