"""What the server is to play, what it saw, and the check that a contender did the whole work."""

import re
import secrets

from msgspec import Struct, field

from ports.values import JsonObject

MODELS = {
    "openai-chat": "qwen3",
    "openai-responses": "gpt-5.5",
    "anthropic": "claude-sonnet-5-5",
    "gemini": "gemini-3.5-flash",
}
WORD = "word "  # one delta
# Each result holds the file's last line once, so counting that needs no parser.
RESULT_MARK = b"end-of-the-notes"
NOTES = (b"x" * 63 + b"\n") * 15 + RESULT_MARK.rjust(63, b".") + b"\n"
TURN_MARK = b"bench-turn-"
TURN_NAME = re.compile(rb"([0-9a-f]+)-(\d+)")


class Incomplete(Exception):
    """A contender did not do the whole work, so its figure would mean nothing."""


def require(condition: object, problem: str) -> None:
    if not condition:
        raise Incomplete(problem)


class Plan(Struct, frozen=True):
    """Turns of `steps` replies. Each has `deltas` of text, and all but the last have a call."""

    steps: int
    deltas: int = 20
    turns: int = 1
    tool: str = "read_file"
    arguments: JsonObject = field(default_factory=lambda: {"path": "notes.txt"})
    reasoning: str = ""
    pause: float = 0  # seconds between chunks
    together: bool = False  # no stream goes past its first delta until all the turns have one open
    watched_pid: int = 0  # whose CPU clock to read at each request
    keep_bodies: bool = False
    name: str = field(default_factory=lambda: secrets.token_hex(6))

    def prompt(self, turn: int = 0) -> str:
        return f"Read the notes. This is {TURN_MARK.decode()}{self.name}-{turn}."

    @property
    def characters(self) -> int:
        """Of text, in one turn."""
        return self.steps * self.deltas * len(WORD)


class Tally(Struct):
    requests: int = 0
    finished: int = 0  # turns whose last reply was sent whole
    open_streams: int = 0
    most_streams: int = 0
    first_request_at: float = 0  # by the monotonic clock, which processes share
    sizes: list[int] = []  # these two only with `watched_pid`
    cpu: list[float] = []
    bodies: list[bytes] = []
    problems: list[str] = []


def check(plan: Plan, tally: Tally, characters: int | None = None) -> None:
    """`characters` is how much text reached the contender's consumer as deltas, over all turns."""
    require(not tally.problems, "; ".join(tally.problems[:3]))
    steps, text = plan.steps * plan.turns, plan.characters * plan.turns
    require(tally.requests == steps, f"the server saw {tally.requests} requests, not {steps}")
    require(tally.finished == plan.turns, f"{tally.finished} of {plan.turns} turns got their last reply")
    require(characters in (None, text), f"{characters} characters came as deltas, not {text}")
    peak = f"at most {tally.most_streams} of {plan.turns} streams were open at once"
    require(not plan.together or tally.most_streams == plan.turns, peak)
