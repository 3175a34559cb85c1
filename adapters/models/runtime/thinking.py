"""A runtime's thinking keys, as an effort and the keys of a model's table."""

from typing import Any, TypeAlias

from adapters.models.anthropic.thinking import ADAPTIVE
from adapters.models.efforts import generation
from ports.errors import UsageError
from ports.model_choice import Effort
from ports.runtimes import Runtime

Thinking: TypeAlias = tuple[Effort | None, dict[str, Any]]

_REFUSES_BUDGETS = (4, 7)


def thinking_for(runtime: Runtime) -> Thinking:
    return {"openai": _openai, "anthropic": _anthropic, "gemini": _gemini}[runtime.provider](runtime)


def _openai(runtime: Runtime) -> Thinking:
    body, nested = runtime.extra_body, runtime.extra_body.get("reasoning")
    already_set = "reasoning_effort" in body or (
        isinstance(nested, dict) and ("effort" in nested or "max_tokens" in nested)
    )
    return None if already_set else runtime.effort, {}


def _anthropic(runtime: Runtime) -> Thinking:
    effort, budget = runtime.effort, max(runtime.thinking_budget or 0, 0) or None
    mode = (runtime.thinking_mode or "auto").lower()
    if mode == "auto" and budget and not effort:
        recent = (generation("claude", runtime.model) or (0, 0)) >= _REFUSES_BUDGETS
        mode = "adaptive" if recent else "enabled"
    match mode:
        case "auto":
            return effort, {"thinking_budget": budget}
        case "enabled":
            return effort or "medium", {"thinking": "budget", "thinking_budget": budget}
        case "adaptive":
            return effort, {"thinking": "adaptive", "extra_body": {"thinking": ADAPTIVE}}
        case "disabled":
            return None, {"extra_body": {"thinking": {"type": "disabled"}}}
    raise UsageError(f"{runtime.source}: the thinking mode must be enabled, adaptive, disabled or empty")


def _gemini(runtime: Runtime) -> Thinking:
    config: dict[str, Any] = {}
    if runtime.thinking_budget is not None:
        if runtime.effort:
            raise UsageError(f"{runtime.source}: Gemini takes a thinking budget or a level; remove one")
        config = {"thinkingBudget": runtime.thinking_budget, "includeThoughts": True}
    if runtime.include_thoughts is not None:
        config["includeThoughts"] = runtime.include_thoughts
    return runtime.effort, {"extra_body": {"generationConfig": {"thinkingConfig": config}}} if config else {}
