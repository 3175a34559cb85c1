"""An event in its stored form. It is encoded once, for the journal and for every subscriber."""

from dataclasses import dataclass
from typing import get_args

import msgspec

from ports.errors import StorageError
from ports.events import Event

EVENT_TYPES: dict[str, type[Event]] = {kind.type: kind for kind in get_args(Event)}


def decode_event(event_type: str, version: int, data: bytes) -> Event:
    kind = EVENT_TYPES.get(event_type)
    if kind is None or version > kind.version:
        raise StorageError(f"event {event_type} v{version} was written by a newer agentd; upgrade this one")
    try:
        event: Event = msgspec.json.decode(data, type=kind)
    except msgspec.DecodeError as error:
        raise StorageError(f"a stored {event_type} event is damaged: {error}") from error
    return event


@dataclass(slots=True)
class Record:
    seq: int
    at: float
    type: str
    version: int
    data: bytes
    _event: Event | None = None

    @classmethod
    def of(cls, seq: int, at: float, event: Event) -> "Record":
        return cls(seq, at, event.type, event.version, msgspec.json.encode(event), event)

    @property
    def event(self) -> Event:
        if self._event is None:
            self._event = decode_event(self.type, self.version, self.data)
        return self._event
