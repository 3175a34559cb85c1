"""How much an agent may do unasked."""

from typing import Literal, TypeAlias, get_args

Mode: TypeAlias = Literal["readonly", "plan", "standard", "auto", "auto-with-judge"]

MODES: tuple[Mode, ...] = get_args(Mode)
READING_MODES: tuple[Mode, ...] = ("readonly", "plan")
