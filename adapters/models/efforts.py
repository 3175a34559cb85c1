"""The effort scale, and how it maps to the shorter scales that models have."""

import re
from collections.abc import Sequence
from typing import get_args

from ports.model_choice import Effort

LEVELS: tuple[Effort, ...] = get_args(Effort)

THINKING_BUDGETS: dict[Effort, int] = {
    "minimal": 1024,
    "low": 2048,
    "medium": 8192,
    "high": 16384,
    "xhigh": 24576,
    "max": 32768,
}


def between(lowest: Effort, highest: Effort) -> tuple[Effort, ...]:
    return LEVELS[LEVELS.index(lowest) : LEVELS.index(highest) + 1]


def nearest(effort: Effort, accepted: Sequence[Effort]) -> Effort:
    """Of two levels that are equally near, the cheaper."""
    wanted = LEVELS.index(effort)
    return min(accepted, key=lambda level: (abs(LEVELS.index(level) - wanted), LEVELS.index(level)))


def generation(family: str, model: str) -> tuple[int, int] | None:
    """(4, 5) for claude-sonnet-4-5-20250929, (5, 0) for gpt-5-mini, and None outside the family."""
    found = re.search(rf"{family}-(?:(?:opus|sonnet|haiku)-)?(\d\d?)(?!\d)(?:[.-](\d)(?!\w))?", model.lower())
    return (int(found[1]), int(found[2] or 0)) if found else None


def openai_levels(model: str) -> tuple[Effort, ...]:
    """Empty for a model that does not reason."""
    if re.match(r"o\d", model):
        return between("low", "high")
    version = generation("gpt", model)
    if version is None:
        return LEVELS
    if version < (5, 0):
        return ()
    if version < (5, 2):
        return between("minimal" if version == (5, 0) else "low", "high")
    return between("low", "xhigh" if version < (5, 6) else "max")
