"""Putting Chat's call fragments together, however a server labels them."""

import json

from msgspec import Struct, field

from adapters.models.arguments import read_arguments
from ports.values import JsonObject


class PartialCall(Struct):
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    native: JsonObject = field(default_factory=dict)

    def extend(self, arguments: str) -> None:
        """Some servers send `{}` before or after the real arguments, or send those again at the end."""
        if arguments.startswith("{") and self.is_whole():
            so_far = "".join(self.arguments)
            if arguments in ("{}", so_far):
                return
            if so_far == "{}":
                self.arguments.clear()
        self.arguments.append(arguments)

    def is_whole(self) -> bool:
        if not self.arguments or not self.arguments[-1].rstrip().endswith("}"):
            return False
        return read_arguments("".join(self.arguments), cut=False)[1] is None


class CallAssembler:
    def __init__(self) -> None:
        self.calls: list[PartialCall] = []
        self._by_index: dict[int, PartialCall] = {}
        self._by_id: dict[str, PartialCall] = {}

    def add(self, fragment: JsonObject) -> None:
        function = fragment.get("function") or {}
        index, call_id = fragment.get("index"), fragment.get("id") or ""
        name, arguments = function.get("name") or "", function.get("arguments")
        if not isinstance(arguments, str):
            arguments = "" if arguments is None else _as_text(arguments)
        call = self._continued(index, call_id, name, arguments)
        if call is None:
            call = PartialCall()
            self.calls.append(call)
        if index is not None:
            self._by_index[index] = call
        if call_id and not call.id:
            call.id = call_id
            self._by_id[call_id] = call
        call.name = call.name or name
        if arguments:
            call.extend(arguments)
        if extra := fragment.get("extra_content"):  # Gemini's thought signature
            call.native["extra_content"] = extra

    def _continued(self, index: int | None, call_id: str, name: str, arguments: str) -> PartialCall | None:
        if index is not None:
            call = self._by_index.get(index)
        elif call_id in self._by_id:
            return self._by_id[call_id]
        else:
            call = self.calls[-1] if self.calls else None
        if call is None or not name or not call.name:
            return call
        # Some servers give every call the same index, or none, so a named fragment may open another.
        if call_id and call.id:
            return call if call_id == call.id else self._by_id.get(call_id)
        return None if name != call.name or (arguments.lstrip()[:1] == "{" and call.is_whole()) else call


def _as_text(arguments: object) -> str:
    """Some servers send the object itself. The standard encoder keeps a NaN in it, to be refused later."""
    return json.dumps(arguments)
