"""An error that the server answers with. Each dialect gives it its own shape."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from ports.values import JsonObject

# Failures that every API has, each in its own words.
Cause: TypeAlias = Literal["auth", "model_not_found", "overflow", "quota", "overloaded", "stale_signature"]


@dataclass(eq=False)
class Failure(Exception):
    message: str
    status: int = 400
    code: str | None = None
    param: str | None = None
    retry_after: float | None = None
    extra: JsonObject = field(default_factory=dict)  # further fields of the error object
