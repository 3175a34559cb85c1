"""What every table of the config is made from."""

import re
from typing import Annotated, TypeAlias

from pydantic import AfterValidator, BaseModel, ConfigDict


def _variable(name: str) -> str:
    if not (name.isascii() and name.isidentifier()):
        raise ValueError("should be the name of a variable, never its value")
    return name


Variable: TypeAlias = Annotated[str, AfterValidator(_variable)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def shaped(pattern: str, expected: str) -> AfterValidator:
    """A pattern whose error says what was expected, and never what was given."""

    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(f"should be {expected}")
        return text

    return AfterValidator(check)


def shown_variable(name: str) -> str:
    """Anything but a usual name may be the secret itself, pasted into the config."""
    return name if re.fullmatch(r"[A-Z_][A-Z0-9_]*", name) else "a variable"
