"""What every table of the config is made from."""

from typing import Annotated, TypeAlias

from pydantic import AfterValidator, BaseModel, ConfigDict


def _variable(name: str) -> str:
    if not (name.isascii() and name.isidentifier()):
        raise ValueError("should be the name of a variable, never its value")
    return name


Variable: TypeAlias = Annotated[str, AfterValidator(_variable)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
