"""Output limits and thinking, which differ between generations of Claude."""

from msgspec import Struct

from adapters.models.efforts import THINKING_BUDGETS, between, generation
from adapters.models.target import Target
from ports.model_choice import Effort
from ports.values import JsonObject

ADAPTIVE = {"type": "adaptive", "display": "summarized"}

_MIN_BUDGET = 1024
_LATEST = (99, 0)
_OUTPUT_LIMITS = (((4, 5), 64000), ((3, 7), 32000), ((3, 5), 8192), ((0, 0), 4096))
_OTHER_MODELS_LIMIT = 16384


class Abilities(Struct, frozen=True):
    is_claude: bool
    adaptive: bool
    levels: tuple[Effort, ...]
    max_tokens: int
    budget: int | None  # in place of the effort's

    def thinking(self, effort: Effort | None, *, may_budget: bool) -> JsonObject:
        if self.adaptive:
            return {"thinking": ADAPTIVE, "output_config": {"effort": effort}} if effort else {}
        wanted = self.budget or (THINKING_BUDGETS[effort] if effort else 0)
        budget = min(wanted, self.max_tokens * 3 // 4)  # the answer needs room too
        if not may_budget or budget < _MIN_BUDGET:
            return {}
        return {"thinking": {"type": "enabled", "budget_tokens": budget}}


def abilities(target: Target) -> Abilities:
    settings = target.settings
    is_claude = "claude" in target.model.lower()
    version = generation("claude", target.model) or _LATEST
    adaptive = settings.thinking == "adaptive" if settings.thinking else is_claude and version >= (4, 6)
    levels = between("low" if adaptive else "minimal", "max")
    if adaptive and version == (4, 6):
        levels = tuple(level for level in levels if level != "xhigh")
    if version < (3, 7) and not settings.thinking:
        levels = ()
    limit = (
        next(size for since, size in _OUTPUT_LIMITS if version >= since) if is_claude else _OTHER_MODELS_LIMIT
    )
    if settings.context_window:
        limit = min(limit, max(settings.context_window // 4, 1))
    budget = settings.thinking_budget and max(settings.thinking_budget, _MIN_BUDGET)
    if budget and not adaptive:
        limit = max(limit, budget * 4 // 3 + 1)
    return Abilities(is_claude, adaptive, levels, settings.max_output_tokens or limit, budget)
