"""Finding the images that a text-only model has not been told about."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from ports.messages import AssistantMessage, Image, Message, Text, ToolResults, UserMessage

# The note opens with this, so the history itself shows which images have been dealt with.
PREFACE = "You cannot see images, so another model was asked to describe the latest."
_OPENING_CHARACTERS = len(PREFACE) + 40  # the loop wraps a note in a tag


class Unseen(Struct, frozen=True):
    image: Image
    label: str


def unseen_images(history: Sequence[Message]) -> list[Unseen]:
    """Those since the last reply and the last description, oldest first."""
    start = len(history)
    while start and not _settles(history[start - 1]):
        start -= 1
    return [unseen for message in history[start:] for unseen in _images_in(message)]


def latest_request(history: Sequence[Message]) -> str:
    prompts = (each for each in reversed(history) if isinstance(each, UserMessage) and not each.hidden)
    return next(filter(None, (prompt.own_words for prompt in prompts)), "")


def _settles(message: Message) -> bool:
    if isinstance(message, UserMessage):
        return message.hidden and PREFACE in message.text[:_OPENING_CHARACTERS]
    return isinstance(message, AssistantMessage)


def _images_in(message: Message) -> Iterator[Unseen]:
    if isinstance(message, ToolResults):
        for result in message.results:
            for number, image in enumerate(result.images, 1):
                yield Unseen(image, f"image {number} from {result.name}{_hint(result.text)}")
    elif isinstance(message, UserMessage):
        number, before = 0, ""
        for part in message.parts:
            if isinstance(part, Text):
                before = part.text
            else:
                number += 1
                yield Unseen(part, f"image {number} in the message{_hint(before)}")


def _hint(text: str) -> str:
    line = text[:80].partition("\n")[0]
    return f", after: {line}" if line else ""
