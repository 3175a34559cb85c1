"""A reply's text or reasoning, told once to a listener that can take nothing back.

Deltas can be lost, and a reply can start again after a failure. Only the stored text is certain.
"""

from collections.abc import Iterator
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Piece:
    text: str
    replaces: bool = False  # what was told is wrong, and this starts over
    gap: str = ""  # if all that was wrong is that this was left out of its middle


class Wording:
    def __init__(self) -> None:
        self._told: list[str] = []
        self._ahead = ""  # what an earlier attempt has told, and this one has yet to reach

    def hear(self, delta: str) -> Iterator[Piece]:
        if self._ahead.startswith(delta):
            self._ahead = self._ahead[len(delta) :]
            return
        ahead, self._ahead = self._ahead, ""
        if delta.startswith(ahead):
            self._told.append(delta[len(ahead) :])
            yield Piece(self._told[-1])
        else:
            self._told = ["".join(self._told)[: -len(ahead)] + delta]
            yield Piece(self._told[0], replaces=True)

    def start_again(self) -> None:
        self._ahead = "".join(self._told)

    def settle(self, whole: str) -> Iterator[Piece]:
        """What is still to tell of the stored text. Space around it is not worth a correction."""
        told, self._told, self._ahead = "".join(self._told), [], ""
        if told:
            told, whole = told.lstrip(), whole.lstrip()
        if not whole.startswith(told):
            if whole.rstrip() != told.rstrip():
                yield Piece(whole, replaces=True, gap=_left_out(told, whole))
        elif whole != told:
            yield Piece(whole[len(told) :])


def _left_out(told: str, whole: str) -> str:
    differences = (n for n, (said, meant) in enumerate(zip(told, whole, strict=False)) if said != meant)
    agreed = next(differences, min(len(told), len(whole)))
    for start in (told.rfind(" ", 0, agreed) + 1, agreed):  # rather at the start of a word
        if len(told) < len(whole) and whole.endswith(told[start:]):
            return whole[start : start + len(whole) - len(told)]
    return ""
