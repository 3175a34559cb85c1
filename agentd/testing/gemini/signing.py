"""Thought signatures, each tied to a model and to the part that carries it."""

import re

from agentd.testing.failure import Failure
from agentd.testing.gemini.errors import CORRUPTED_SIGNATURE
from agentd.testing.images import decoded
from agentd.testing.shape import Node, bracketed
from agentd.testing.signatures import digest, sign

_PLACEHOLDERS = ("skip_thought_signature_validator", "context_engineering_is_the_way_to_go")


def signature(model: str, call: list[object] | None) -> str:
    """`call` tells one call from another, and is None for a part that is not a call."""
    return sign("gemini", model, call)


def check(given: Node, model: str, call: list[object] | None, *, required: bool) -> None:
    if not given.value:
        if required and not re.match(r"gemini-[12]\.", model):
            place = bracketed(given.path[:-1])
            raise Failure(f"Function call is missing a thought_signature in functionCall parts: {place}.")
    elif given.string() not in _PLACEHOLDERS:
        # Compared as bytes, since Google's SDK returns them in the URL-safe alphabet.
        valid = (digest("gemini", model, call), *(placeholder.encode() for placeholder in _PLACEHOLDERS))
        if decoded(given.value) not in valid:
            raise Failure(CORRUPTED_SIGNATURE)
