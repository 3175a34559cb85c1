"""What the merge needs of a settings file's language."""

from typing import Any, Protocol, TypeAlias

Keys: TypeAlias = tuple[str | int, ...]


class Syntax(Protocol):
    """Each edit gives the new text, and leaves the rest of it as it was."""

    def parse(self, text: str) -> dict[str, Any]:
        """Raises Unusable, naming the line."""

    def add(self, text: str, keys: Keys, value: Any) -> str:
        """A new last member of a table or a list."""

    def change(self, text: str, keys: Keys, value: str) -> str: ...

    def drop(self, text: str, keys: Keys) -> str:
        """Comments inside it are kept."""


def value_at(data: Any, keys: Keys) -> Any:
    for key in keys:
        data = data[key]
    return data


def newline_of(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"
