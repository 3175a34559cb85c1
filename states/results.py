"""A call's result, on its way into the journal."""

import anyio
from msgspec.structs import replace

from ports.events import ToolFinished
from ports.messages import ToolResult
from ports.scratchpad import Scratchpad
from ports.tools import DEFAULT_ROOM, ToolOutput
from ports.values import well_formed
from states.projection import Call
from states.session import Session
from states.window import result_room


def scratchpad_of(session: Session) -> Scratchpad:
    settings = session.turn.settings
    # An agent's scratchpad would pass on what one turn was granted to another that was not.
    return session.ports.scratchpads.of(session.id, None if settings.capabilities else settings.bounds.agent)


async def fitted(session: Session, tool: str, output: ToolOutput) -> ToolOutput:
    """What is too long for the model goes to the scratchpad."""
    data = b"" if output.bounded else well_formed(output.text).encode()
    room = result_room(session) if session.run.model else DEFAULT_ROOM  # none if it ends without resuming
    if len(data) <= room:
        return output
    with anyio.CancelScope(shield=True):  # the call has had its effect, so its result must be stored
        captured = await scratchpad_of(session).fit(tool, data, room)
    return replace(output, text=captured.text)


def finish(session: Session, call: Call, output: ToolOutput) -> None:
    request = call.request
    result = ToolResult(request.id, request.name, well_formed(output.text), output.is_error, output.images)
    session.record(ToolFinished(session.turn.id, result, output.keep))
