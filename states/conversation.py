"""What the model sees of a session. Only the fold writes to it."""

from collections.abc import Sequence

from msgspec import Struct, field

from ports.events import ContextChanged, HistoryCompacted
from ports.messages import AssistantMessage, Message, Text, UserMessage
from states.compaction.wording import carried_in
from states.sizes import reasoning_in, size_of


class Conversation(Struct):
    # The memory, if any, and then the history. It only grows for as long as the context stays.
    messages: list[Message] = field(default_factory=list)
    context: ContextChanged | None = None
    rewritten: bool = False  # since that context began, so the next request needs a new one
    signed_from: int = 0

    size: int = 0  # of the history, in estimated tokens
    reasoning: int = 0  # its share of that
    overhead: int = 0  # what the provider last counted beyond that

    carried: str = ""  # the summaries at the head of the history
    unseen_replies: int = 0  # replies that were summarised, and summaries
    unremembered: HistoryCompacted | None = None  # its summary has yet to reach the memory

    mirrored: str = ""  # the digest of the session's file at the last sync
    unmirrored: int | None = None  # new messages since then; None if the history is unchanged
    only_grew: bool = True  # since then

    @property
    def memory(self) -> str | None:
        return self.context.memory if self.context else None

    @property
    def history(self) -> list[Message]:
        return self.messages[self._start :]

    @property
    def awaits_model(self) -> bool:
        return len(self.messages) > self._start and not isinstance(self.messages[-1], AssistantMessage)

    @property
    def _start(self) -> int:
        return 0 if self.memory is None else 1

    def add(self, *messages: Message) -> None:
        for message in messages:
            self.messages.append(message)
            self.size += size_of(message)
            self.reasoning += reasoning_in(message)
            self.unmirrored = (self.unmirrored or 0) + 1

    def change_context(self, context: ContextChanged) -> None:
        wrapped = f"<PERSISTENT_MEMORY>\n{context.memory}\n</PERSISTENT_MEMORY>"
        memory = [] if context.memory is None else [UserMessage((Text(wrapped),), hidden=True)]
        self.messages = [*memory, *self.history]
        self.context, self.rewritten, self.signed_from, self.overhead = context, False, len(self.messages), 0

    def compact(self, compacted: HistoryCompacted) -> None:
        history, unmirrored = self.history, self.unmirrored or 0
        cut = max(0, len(history) - compacted.kept)
        self.rewrite([*compacted.lead, *history[cut:]])
        # If the cut was past what the file has, the lead may hold a request that it lacks.
        self.unmirrored = unmirrored if unmirrored <= compacted.kept else self.unmirrored
        self.unseen_replies += 1 + replies_in(history[:cut])
        self.carried = "" if compacted.to_memory else compacted.carried
        self.unremembered = compacted if compacted.to_memory else None

    def note_remembered(self, lead: Sequence[UserMessage] | None) -> None:
        compacted, self.unremembered = self.unremembered, None
        if compacted and lead is not None:
            unmirrored = self.unmirrored
            self.rewrite([*lead, *self.history[len(compacted.lead) :]])
            self.carried, self.unmirrored = compacted.carried, unmirrored

    def rewrite(self, history: Sequence[Message]) -> None:
        self.messages = self.messages[: self._start]
        self.size = self.reasoning = self.overhead = 0
        self.rewritten, self.only_grew, self.carried = True, False, carried_in(history)
        self.add(*history)


def replies_in(messages: Sequence[Message]) -> int:
    return sum(isinstance(message, AssistantMessage) and message.origin is not None for message in messages)


def is_visible(message: Message) -> bool:
    return not (isinstance(message, UserMessage) and message.hidden)


def is_note(message: Message) -> bool:
    return (
        isinstance(message, UserMessage) and message.hidden and message.text.startswith("<system-reminder>")
    )
