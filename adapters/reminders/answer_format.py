"""The form that a turn's answer must have. It is a note, so that the prefix is the same with or without."""

from collections.abc import Sequence

import msgspec

from ports.hooks import Moment
from ports.messages import Message
from ports.reminders import Said

_LIFTED = "The JSON format asked for earlier no longer applies."


class AnswerFormat:
    name = "answer_format"

    async def due(self, moment: Moment, history: Sequence[Message], last: Said | None) -> str | None:
        again = (
            moment.point == "pre_stream" and last and last.forgotten and moment.settings.schema is not None
        )
        if moment.point != "pre_session" and not again:
            return None
        if moment.settings.schema is None:
            return None if last is None or last.text == _LIFTED else _LIFTED
        schema = msgspec.json.encode(moment.settings.schema).decode()
        return (
            "A program reads your final reply to this request. That reply must be one JSON value "
            f"that fits this JSON Schema, and nothing else:\n{schema}"
        )
