"""A moment of the loop, as Claude Code would tell a hook of it."""

import os

from ports.hooks import Moment
from ports.values import JsonObject, well_formed

_TOOLS = {
    "ask_user": "AskUserQuestion",
    "bash": "Bash",
    "edit_file": "Edit",
    "grep": "Grep",
    "list_files": "Glob",
    "load_skill": "Skill",
    "read_file": "Read",
    "todo": "TodoWrite",
    "web_fetch": "WebFetch",
    "write_file": "Write",
}
_RENAMED = {
    "Bash": {"background": "run_in_background"},
    "Glob": {"glob": "pattern"},
    "Skill": {"name": "skill"},
}
_MODES = {"readonly": "plan", "plan": "plan", "auto": "bypassPermissions"}


def tool_names(moment: Moment) -> tuple[str, str]:
    """Claude Code's name for the tool that is called, and ours."""
    assert moment.call is not None
    own = moment.action.tool if moment.action else moment.call.name
    return _TOOLS.get(own, own), own


def payload_for(event: str, moment: Moment, *, sent_back: bool) -> JsonObject:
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
    if moment.call:
        name = tool_names(moment)[0]
        payload |= {"tool_name": name, "tool_input": _input(name, moment), "tool_use_id": moment.call.id}
        if (result := moment.result) and result.is_error:
            payload["error"] = result.text
        elif result:
            payload["tool_response"] = _response(name, result.text, payload["tool_input"])
    return payload


def _input(name: str, moment: Moment) -> JsonObject:
    call, action = moment.call, moment.action
    assert call is not None
    given = call.arguments
    arguments = {_RENAMED.get(name, {}).get(key, key): value for key, value in given.items()}
    if name in ("Read", "Write", "Edit"):
        # The one that the gate checked: absolute, and with no symlink.
        written = os.path.join(moment.settings.cwd, str(arguments.pop("path", "")))
        checked = (*action.writes, *action.reads) if action else ()
        arguments["file_path"] = well_formed(checked[0] if checked else written)
    if name == "Bash" and isinstance(seconds := arguments.get("timeout"), int | float):
        arguments["timeout"] = seconds * 1000
    return arguments


def _response(name: str, text: str, arguments: JsonObject) -> JsonObject:
    if name == "Bash":
        return {"stdout": text, "stderr": "", "interrupted": False}
    path = {"filePath": arguments["file_path"]} if "file_path" in arguments else {}
    return {**path, "success": True, "output": text}
