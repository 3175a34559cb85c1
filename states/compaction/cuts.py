"""Where to cut a history. No I/O."""

from collections.abc import Iterator, Sequence
from itertools import accumulate

from ports.messages import AssistantMessage, Message, UserMessage
from states.conversation import is_visible


def boundaries(history: Sequence[Message], requests: Sequence[UserMessage]) -> Iterator[int]:
    """The places between whole exchanges that have something to summarise before them.

    Notes and the open request do not count, as they come back: so compacting again and again must end.
    """
    worthwhile, last = False, None
    for index, message in enumerate(history):
        if worthwhile and _opens_exchange(message, history[index - 1], last):
            yield index
        if is_visible(message):
            worthwhile, last = worthwhile or message not in requests, message
    if worthwhile:
        yield len(history)


def _opens_exchange(message: Message, previous: Message, last_visible: Message | None) -> bool:
    if isinstance(previous, AssistantMessage):
        return not previous.calls
    if isinstance(message, UserMessage):
        return not message.hidden and not isinstance(last_visible, AssistantMessage)
    # After results and their notes, where an earlier request ended: the provider has that much cached.
    return isinstance(message, AssistantMessage) and not isinstance(last_visible, UserMessage)


def choose_cut(
    cuts: Sequence[int], sizes: Sequence[int], *, percent: float, most_kept: float, most_read: float
) -> int:
    """The first cut past `percent` of the tokens that leaves at most `most_kept`.

    The newest exchange goes only if there is no other. If the summariser cannot read as far as the cut,
    a later pass does.
    """
    before = [0, *accumulate(sizes)]
    total = before[-1]
    sparing = [cut for cut in cuts if cut < len(sizes) or percent >= 100] or cuts
    enough = (
        cut for cut in sparing if before[cut] * 100 >= total * percent and total - before[cut] <= most_kept
    )
    wanted = next(enough, sparing[-1])
    return max((cut for cut in cuts if cut <= wanted and before[cut] <= most_read), default=cuts[0])
