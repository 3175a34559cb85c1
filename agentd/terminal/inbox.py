"""Which approval a chat has put to the person, and whether their keys go to it."""

import time

from agentd.client._wire import Json

QUIET = 0.5  # seconds without a key, after an approval shows, before a key can answer it


class Inbox:
    """Keys reach an approval only after a pause with nothing in the draft, or when the person turns to it."""

    def __init__(self) -> None:
        self.shown: Json | None = None
        self.has_keys = False
        self.aside = ""  # what the chat must say meanwhile, when nothing is printed
        self._stays_with_draft = False
        self._busy_at = 0.0
        self._decided: set[str] = set()  # which a list that was fetched earlier may still hold

    def update(self, approvals: list[Json]) -> bool:
        """True if another is to be shown now, or none any more."""
        waiting = {one["approval_id"]: one for one in approvals}
        self._decided &= waiting.keys()
        if self.shown and self.shown["approval_id"] in waiting.keys() - self._decided:
            return False
        before, self.shown = (
            self.shown,
            next((one for key, one in waiting.items() if key not in self._decided), None),
        )
        if before is None and self.shown is None:
            return False
        self.has_keys = self._stays_with_draft = False
        self.aside = ""
        self.note_key()
        return True

    def note_key(self) -> None:
        self._busy_at = time.monotonic()

    def take_keys_if_quiet(self, draft: str) -> None:
        self._stays_with_draft &= not draft  # so that it comes back once that has been sent
        if self.shown and not (draft or self._stays_with_draft) and time.monotonic() - self._busy_at >= QUIET:
            self.has_keys = True

    def switch(self) -> None:
        self.has_keys = self.shown is not None and not self.has_keys
        self._stays_with_draft = not self.has_keys

    def decided(self, approval_id: str) -> None:
        self._decided.add(approval_id)
        self.has_keys = False

    def undecided(self, approval_id: str) -> None:
        self._decided.discard(approval_id)
