"""The runtimes port: the model that a folder's runtime.json names."""

from typing import Literal, Protocol

from ports.model_choice import Effort
from ports.values import JsonObject, Value

RUNTIME_PROVIDER = "runtime"  # its models are named runtime/FOLDER


class Runtime(Value, frozen=True):
    """With its variables substituted and its fallbacks applied. It holds secrets, and is never stored."""

    source: str  # the file, for messages
    provider: Literal["openai", "anthropic", "gemini"]
    model: str
    endpoint: str | None = None  # None for the vendor's own
    key: str = ""
    context_window: int | None = None
    timeout: float = 900
    preserve_thinking: bool = False
    image_side: int | None = None  # None if images are off
    effort: Effort | None = None
    thinking_budget: int | None = None
    thinking_mode: str | None = None
    include_thoughts: bool | None = None
    reasoning_egress: Literal["native", "think_tags", "omit"] = "native"
    reasoning_field: str | None = None
    reasoning_details: bool = False
    extra_body: JsonObject = {}
    extra_headers: dict[str, str] = {}


class Runtimes(Protocol):
    async def runtime(self, folder: str) -> Runtime:
        """As the files are now. Raises UsageError."""
