"""Where a conversation stands in a script.

Only replies that succeed reach the history, so their number gives the position up to the next
run of faults. The way through that run is counted in the request's memo.
"""

from bisect import bisect_right

from msgspec import Struct, field

from adapters.script.faults import error_for
from ports.messages import AssistantMessage, Message, Origin, ToolResults, UserMessage
from ports.model import ModelRequest
from ports.script import Script, ScriptedReply


class Playlist:
    """A script, indexed by the number of replies that have succeeded."""

    def __init__(self, script: Script) -> None:
        self.script = script
        self._successes = [0]  # before each entry of the script, and after the last
        self._starts = [0]  # the position of each, likewise
        for reply in script.replies:
            self._successes.append(self._successes[-1] + (0 if error_for(reply) else reply.repeat))
            self._starts.append(self._starts[-1] + reply.repeat)

    def position_after(self, successes: int) -> int:
        if successes == 0:
            return 0
        index = bisect_right(self._successes, successes - 1) - 1
        return self._starts[index] + successes - self._successes[index]

    def past_stale_signatures(self, position: int) -> int:
        """The position after the last `stale_signature` fault in the run of faults at `position`."""
        replies = self.script.replies
        for index in range(self.script.index_at(position), len(replies)):
            if not error_for(replies[index]):
                break
            if replies[index].fault == "stale_signature":
                position = self._starts[index + 1]
        return position


class Cursor(Struct):
    """Reads each message of one conversation once."""

    origin: Origin
    size: int  # characters of input so far
    read: int = 0
    successes: int = 0
    failed: list[ScriptedReply] = field(default_factory=list)  # since the last success
    newest_from: int = 0  # the index after the last whole reply

    def catch_up(self, request: ModelRequest) -> None:
        for index in range(self.read, len(request.messages)):
            message = request.messages[index]
            self.size += sum(map(len, _texts(message)))
            if isinstance(message, AssistantMessage) and message.origin:
                self.newest_from = index + 1
                if message.origin == self.origin:
                    self.successes += 1
                    self.failed.clear()
        self.read = len(request.messages)

    def position(self, playlist: Playlist, request: ModelRequest) -> int:
        script, position = playlist.script, playlist.position_after(self.successes + request.unseen_replies)
        # Dropping signatures starts a new memo, which has forgotten the fault that called for it.
        if request.signed_from > self.newest_from > 0:
            position = playlist.past_stale_signatures(position)
        for reply in self.failed:
            # An edit may have removed the fault since it was played.
            if position < script.length and script.replies[script.index_at(position)] == reply:
                position += 1
        return position

    def newest_input(self, request: ModelRequest) -> list[str]:
        newest = request.messages[self.newest_from :]
        return [text for each in newest if not isinstance(each, AssistantMessage) for text in _texts(each)]


def _texts(message: Message) -> list[str]:
    match message:
        case ToolResults():
            return [result.text for result in message.results]
        case UserMessage():
            return [message.text]
        case AssistantMessage():
            return [message.text, *(f"{call.name}{call.arguments}" for call in message.calls)]
