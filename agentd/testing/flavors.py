"""How servers that call themselves OpenAI-compatible differ from each other."""

from dataclasses import dataclass
from typing import Literal

from agentd.testing.shape import names


@dataclass(frozen=True)
class Flavor:
    # What it sends
    reasoning_field: str = "reasoning_content"  # "content" means a list of thinking chunks
    call_ids: Literal["random", "nine", "restarting", "empty"] = "random"
    call_deltas: Literal["split", "whole", "unindexed", "repeated"] = "split"
    finish_reasons: Literal["exact", "stop_for_calls", "none"] = "exact"
    usage_unasked: bool = False
    comments: bool = False
    errors: Literal["openai", "groq", "mistral", "google", "openrouter", "llama.cpp"] = "openai"
    named_events: bool = True  # in Responses streams
    # What it takes
    parameters: frozenset[str] | None = frozenset()  # beyond OpenAI's; None if it ignores unknown ones
    assistant_fields: frozenset[str] | None = frozenset()  # likewise
    id_pattern: str = r".+"
    demands: Literal["reasoning_content", "thought_signature"] | None = None
    unbroken_calls: bool = False  # in Responses: no assistant message while calls are unanswered


_GROQ = Flavor(
    reasoning_field="reasoning",
    call_deltas="whole",
    usage_unasked=True,
    errors="groq",
    parameters=names("reasoning_format include_reasoning disable_reasoning clear_thinking"),
    assistant_fields=names("reasoning"),
)

FLAVORS = {
    # OpenAI itself sends no reasoning here. This one sends it as self-hosted servers do, and takes it back.
    "openai": Flavor(assistant_fields=names("reasoning reasoning_content"), id_pattern=r".{1,40}"),
    "deepseek": Flavor(
        usage_unasked=True,
        parameters=None,
        assistant_fields=None,
        demands="reasoning_content",
        unbroken_calls=True,
    ),
    "mistral": Flavor(
        reasoning_field="content",
        call_ids="nine",
        call_deltas="whole",
        usage_unasked=True,
        errors="mistral",
        parameters=names("random_seed safe_prompt prompt_mode"),
        assistant_fields=names("prefix"),
        id_pattern=r"[a-zA-Z0-9]{9}",
    ),
    "groq": _GROQ,
    "cerebras": _GROQ,
    "gemini-compat": Flavor(
        call_ids="empty",
        call_deltas="unindexed",
        finish_reasons="stop_for_calls",
        errors="google",
        parameters=names("extra_body"),
        assistant_fields=None,
        id_pattern=r".*",
        demands="thought_signature",
    ),
    "openrouter": Flavor(
        reasoning_field="reasoning",
        call_ids="restarting",
        call_deltas="repeated",
        usage_unasked=True,
        comments=True,
        errors="openrouter",
        named_events=False,
        parameters=None,
        assistant_fields=None,
    ),
    "llama.cpp": Flavor(errors="llama.cpp", parameters=None, assistant_fields=None),
    "snowflake": Flavor(finish_reasons="none", parameters=None, assistant_fields=None),
}
