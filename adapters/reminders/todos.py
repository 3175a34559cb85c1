"""What the `todo` tool has kept."""

from ports.hooks import Moment
from ports.values import JsonObject

TODO_TOOL = "todo"


def all_todos(moment: Moment) -> list[JsonObject]:
    return list(moment.kept.get(TODO_TOOL, {}).get("todos", ()))


def open_todos(moment: Moment) -> list[str]:
    return [item["content"] for item in all_todos(moment) if item["status"] != "completed"]
