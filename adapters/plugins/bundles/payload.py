"""A moment of the loop, as Claude Code would tell a hook of it."""

import os

from adapters.plugins.bundles.calls import Shown
from ports.hooks import Moment
from ports.values import JsonObject

_MODES = {"readonly": "plan", "plan": "plan", "auto": "bypassPermissions"}


def payload_for(event: str, moment: Moment, call: Shown | None, *, sent_back: bool) -> JsonObject:
    payload: JsonObject = {
        "hook_event_name": event,
        "session_id": moment.session_id,
        "transcript_path": os.devnull,  # the journal is not shown, and scripts expect a file
        "cwd": moment.settings.cwd,
        "permission_mode": _MODES.get(moment.settings.mode, "default"),
    }
    if event == "SessionStart":
        payload["source"] = "startup"
    if event == "Stop":
        payload |= {"stop_hook_active": sent_back, "last_assistant_message": moment.text}
    if call and moment.call:
        payload |= {"tool_name": call.name, "tool_input": call.input, "tool_use_id": moment.call.id}
        if (result := moment.result) and result.is_error:
            payload["error"] = result.text
        elif result:
            payload["tool_response"] = _response(call.name, result.text, call.input)
    return payload


def _response(name: str, text: str, arguments: JsonObject) -> JsonObject:
    if name == "Bash":
        return {"stdout": text, "stderr": "", "interrupted": False}
    path = {"filePath": arguments["file_path"]} if "file_path" in arguments else {}
    return {**path, "success": True, "output": text}
