"""Walks a request body and reports the place where its shape is wrong."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypeVar

from ports.values import JsonObject

Path: TypeAlias = tuple[str | int, ...]
_T = TypeVar("_T")


@dataclass(eq=False)
class Misshapen(Exception):
    """Each dialect turns this into a Failure in its own words."""

    problem: Literal["unknown", "missing", "type", "value"]
    path: Path
    expected: str = ""


def names(spaced: str) -> frozenset[str]:
    return frozenset(spaced.split())


def bracketed(path: Path) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).lstrip(".")


def dotted(path: Path) -> str:
    return ".".join(map(str, path))


@dataclass(slots=True)
class Node:
    """A JSON value and its place. An absent field is a node whose value is None."""

    value: Any
    path: Path = ()

    def __bool__(self) -> bool:
        return self.value is not None

    def __getitem__(self, key: str) -> "Node":
        return Node(self.object().get(key) if self else None, (*self.path, key))

    def __iter__(self) -> Iterator["Node"]:
        return iter(self.array() if self else ())

    def object(self) -> JsonObject:
        return self._as(dict, "object")

    def string(self) -> str:
        return self._as(str, "string")

    def integer(self, minimum: int) -> int:
        value = self._as(int, "integer")
        self.expect(value >= minimum, f"greater than or equal to {minimum}")
        return value

    def array(self) -> list["Node"]:
        return [Node(item, (*self.path, index)) for index, item in enumerate(self._as(list, "array"))]

    def nonempty_array(self) -> list["Node"]:
        self.expect(items := self.array(), "an array with at least one item")
        return items

    def one_of(self, choices: Collection[str]) -> str:
        if (value := self.string()) not in choices:
            raise Misshapen("value", self.path, "one of " + ", ".join(map(repr, sorted(choices))))
        return value

    def only(self, keys: Collection[str]) -> None:
        for key in self.object():
            if key not in keys:
                raise Misshapen("unknown", (*self.path, key))

    def within(self, low: float, high: float) -> None:
        """For an optional number."""
        if self:
            fits = isinstance(self.value, int | float) and low <= self.value <= high
            self.expect(fits, f"a number from {low} to {high}")

    def expect(self, holds: Any, expected: str) -> None:
        if not holds:
            raise Misshapen("value", self.path, expected)

    def _as(self, kind: type[_T], name: str) -> _T:
        if type(self.value) is not kind:
            raise Misshapen("type" if self else "missing", self.path, name)
        return self.value
