"""Taking known secrets out of text. Each caller decides what counts as one, and what stands for it."""

from collections.abc import Mapping
from typing import AnyStr, Generic

KEY_MASK = "[key withheld]"


class Masker(Generic[AnyStr]):
    def __init__(self, masks: Mapping[AnyStr, AnyStr]) -> None:
        """`masks` gives what stands for each secret. The longest goes first, since one may hold another."""
        self.masks: dict[AnyStr, AnyStr] = {one: masks[one] for one in sorted(masks, key=len, reverse=True)}

    def __call__(self, text: AnyStr) -> AnyStr:
        for secret, mask in self.masks.items():
            text = text.replace(secret, mask)
        return text
