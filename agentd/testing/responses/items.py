"""Item ids that carry what the real API would remember about an item, so that the server need not."""

import re
from dataclasses import dataclass

from agentd.testing.signatures import digest, sign

_ID = re.compile(r"([a-z]+)_([0-9a-f]{16})([01])([01])([0-9a-f]{4})[0-9a-f]{8}")


@dataclass(frozen=True, slots=True)
class ItemId:
    prefix: str
    response: str  # sixteen hex digits, shared by the items of one response
    stored: bool
    reasoned: bool  # the response began with a reasoning item
    index: int

    def __str__(self) -> str:
        facts = f"{self.prefix}_{self.response}{self.stored:d}{self.reasoned:d}{self.index:04x}"
        return facts + digest(facts).hex()[:8]


def issued(text: object) -> ItemId | None:
    """None unless a scripted server issued this id."""
    if not isinstance(text, str) or not (match := _ID.fullmatch(text)):
        return None
    item = ItemId(match[1], match[2], match[3] == "1", match[4] == "1", int(match[5], 16))
    return item if str(item) == text else None


def encrypted_content(model: str, item_id: str) -> str:
    return "gAAAAA" + sign("openai-responses", model, item_id)
