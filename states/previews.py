"""What a person is shown of a change, and whether it is still that change when it is made."""

from collections.abc import Iterable

from ports.tools import Preview, Previewing, ToolError
from states.kit import Kit
from states.projection import Call


async def preview_batch(kit: Kit, calls: Iterable[Call]) -> dict[str, Preview | ToolError]:
    """By call id. Each change is shown on top of those before it."""
    previews: dict[str, Preview | ToolError] = {}
    drafts: dict[str, bytes] = {}
    for call in calls:
        if call.action is None or call.outcome not in ("allowed", "ask"):
            continue
        # A diff quotes its file, and so does the error of an edit that does not match.
        may_quote = all(map(kit.rules.may_read, call.action.writes))
        try:
            if preview := await _preview(kit, call, drafts):
                previews[call.request.id] = preview if may_quote else Preview(None, preview.basis)
        except ToolError as error:
            if may_quote:
                previews[call.request.id] = error
    return previews


async def is_as_shown(kit: Kit, call: Call) -> bool:
    if call.asked is None or call.asked.basis is None:
        return True
    try:
        preview = await _preview(kit, call, {})
    except ToolError:
        return False
    return preview is not None and preview.basis == call.asked.basis


async def _preview(kit: Kit, call: Call, drafts: dict[str, bytes]) -> Preview | None:
    tool = kit.tools.get(call.request.name)
    if call.action is None or not isinstance(tool, Previewing):
        return None
    return await tool.preview(call.request.arguments, call.action, kit.rules.workspace, drafts)
