"""The text of runtime.json. It is parsed before variables are put in, so none can break out of its value."""

import json
import math
import re
from typing import Any, TypeVar

import msgspec

from adapters.folders.variables import VARIABLE, Variables
from ports.errors import UsageError
from ports.values import well_formed

_T = TypeVar("_T")
_STRING_OR_VARIABLE = re.compile(rf'"(?:[^"\\]|\\.)*+"?|{VARIABLE.pattern}', re.ASCII)
_UNQUOTED = "\0"  # starts a string that stands for a variable outside any quotes


class RuntimeFile:
    def __init__(self, text: str, variables: Variables) -> None:
        self.variables, self.source = variables, variables.files.runtime_path
        try:
            parsed = json.loads(_STRING_OR_VARIABLE.sub(_quoted, text))
        except json.JSONDecodeError as error:
            raise UsageError(f"{self.source}, line {error.lineno}: not valid JSON: {error.msg}") from None
        except (RecursionError, ValueError):
            raise self.error("it nests too deeply, or holds too long a number") from None
        if not isinstance(parsed, dict):
            raise self.error("it must hold one JSON object")
        self._settings = {name.lower(): value for name, value in parsed.items()}

    def error(self, problem: str) -> UsageError:
        return UsageError(f"{self.source}: {problem}")

    def written(self, name: str) -> Any:
        """With its variables still in it."""
        return self._settings.get(name.lower())

    def get(self, name: str, kind: type[_T], lent: tuple[str, ...] = ()) -> _T | None:
        """None if it is absent, null or empty."""
        try:
            value = self._substituted(self.written(name), name, lent)
            value = value.strip() if isinstance(value, str) else value
            return None if value in (None, "") else msgspec.convert(value, kind, strict=False)
        except msgspec.ValidationError as error:
            raise self.error(f"{name}: {error}") from None
        except RecursionError:
            raise self.error(f"{name} nests too deeply") from None

    def _substituted(self, value: Any, name: str, lent: tuple[str, ...]) -> Any:
        if isinstance(value, dict):
            return {well_formed(key): self._substituted(item, name, lent) for key, item in value.items()}
        if isinstance(value, list):
            return [self._substituted(item, name, lent) for item in value]
        if isinstance(value, float) and not math.isfinite(value):
            raise self.error(f"{name} holds a number that JSON does not have")
        if not isinstance(value, str):
            return value
        text = self.variables.substitute(well_formed(value), name, lent)
        if not value.startswith(_UNQUOTED):
            return text
        try:
            return msgspec.json.decode(text[1:] or "null")
        except msgspec.DecodeError:
            raise self.error(f"{name} has a variable that is not one JSON value; put it in quotes") from None


def _quoted(token: re.Match[str]) -> str:
    return token[0] if token[0].startswith('"') else json.dumps(_UNQUOTED + token[0])
