"""`schedule`: create, list and delete."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from adapters.common.arguments import Signature
from ports.errors import Conflict, NotFound, UsageError
from ports.sandbox import Workspace
from ports.schedules import TOOL_NAME, OwnSchedules, When
from ports.tools import Action, Manifest, ToolContext, ToolError, ToolOutput, ToolSpec
from ports.values import JsonObject, Value

_DESCRIPTION = (
    "Have a prompt sent to you later in this session, once or repeatedly; or list or delete what you have "
    "scheduled. To create, give prompt and exactly one of cron, every and at. Firings are at least five "
    "minutes apart, and may run with nobody watching."
)


class Arguments(Value, frozen=True):
    operation: Literal["create", "list", "delete"]
    prompt: Annotated[str, Meta(description="What to do when it fires")] = ""
    cron: Annotated[str, Meta(description="Five fields, like 30 9 * * MON-FRI")] = ""
    every: Annotated[str, Meta(description="An interval, like 15m, 2h or 1d")] = ""
    at: Annotated[str, Meta(description="Once: 2027-01-31T09:00, or +2h from now")] = ""
    timezone: Annotated[str, Meta(description="IANA name, for cron and at. Default: UTC")] = "UTC"
    name: Annotated[str, Meta(description="Of the schedule to delete")] = ""

    @property
    def when(self) -> When:
        return When(self.cron or None, self.every or None, self.at or None, self.timezone)


_SIGNATURE = Signature(Arguments)


class ScheduleTool:
    spec = ToolSpec(TOOL_NAME, _DESCRIPTION, _SIGNATURE.schema())
    manifest = Manifest()  # not described: an approval holds only for that prompt and that timing

    def __init__(self, schedules: OwnSchedules) -> None:
        self._schedules = schedules

    async def plan(self, arguments: JsonObject, workspace: Workspace) -> Action:
        asked = _SIGNATURE.parse(arguments)
        if asked.operation == "create":
            with _for_the_model():
                self._schedules.check(asked.when, asked.prompt)
        elif asked.operation == "delete" and not asked.name:
            raise ToolError("Invalid arguments: delete needs 'name'")
        return Action(TOOL_NAME, read_only=asked.operation == "list")

    async def run(self, arguments: JsonObject, action: Action, context: ToolContext) -> ToolOutput:
        asked = _SIGNATURE.parse(arguments)
        with _for_the_model():
            if asked.operation == "create":
                made = await self._schedules.create(context.call_id, asked.when, asked.prompt)
                return ToolOutput(f"Created {made.name}. It first fires at {made.next_at}, if a daemon runs.")
            if asked.operation == "delete":
                await self._schedules.delete(asked.name)
                return ToolOutput(f"Deleted {asked.name}.")
            lines = [msgspec.json.encode(one).decode() for one in await self._schedules.listing()]
            return ToolOutput("\n".join(lines) or "This session has no schedules.")


@contextmanager
def _for_the_model() -> Iterator[None]:
    try:
        yield
    except (UsageError, Conflict, NotFound) as error:
        raise ToolError(f"Not done: {error}.") from None
