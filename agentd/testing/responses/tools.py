"""The tools that a request offers. One inside a namespace is named `namespace.tool`."""

from collections.abc import Iterator

from ports.values import JsonObject

_DEFAULT_NAMESPACE = "functions"


def offered(body: JsonObject) -> Iterator[tuple[str, JsonObject]]:
    items = body["input"] if isinstance(body.get("input"), list) else ()
    added = [tool for item in items if item.get("type") == "additional_tools" for tool in item["tools"]]
    for tool in (*(body.get("tools") or ()), *added):
        if tool["type"] == "namespace":
            prefix = "" if tool["name"] == _DEFAULT_NAMESPACE else f"{tool['name']}."
            yield from ((prefix + inner["name"], inner) for inner in tool["tools"])
        else:
            yield tool.get("name") or tool["type"], tool
