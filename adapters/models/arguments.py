"""A call's arguments: a usable object, or the reason why not. Nothing is guessed or repaired."""

from typing import Any

from adapters.models.wire_json import Unusable, loads, storable
from ports.values import JsonObject, well_formed

_CUT = "The arguments were cut off at the output limit. Send the call again, in smaller pieces if it is long."


def read_arguments(raw: Any, *, cut: bool) -> tuple[JsonObject, str | None]:
    """`raw` is JSON text or a decoded value. `cut` says that the reply hit its limit during this call."""
    try:
        if isinstance(raw, str):
            if not raw.strip():
                return {}, _CUT if cut else None
            raw = loads(well_formed(raw))
        arguments = {} if raw is None else storable(raw)
    except Unusable as problem:
        return {}, f"The JSON of the arguments is unusable: {problem}."
    except RecursionError:
        return {}, "The JSON of the arguments is unusable: it is nested too deeply."
    except ValueError as problem:
        # Servers often label a cut reply as finished, so the text itself has to tell.
        if cut or (raw.lstrip().startswith("{") and not raw.rstrip().endswith("}")):
            return {}, _CUT
        return {}, f"The arguments are not valid JSON, or were cut off: {problem}."
    if not isinstance(arguments, dict):
        return {}, "The arguments must be a JSON object."
    return arguments, None
