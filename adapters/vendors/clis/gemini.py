"""Gemini CLI."""

import shlex
from collections.abc import Iterator

from adapters.vendors.cli import (
    CALL_SECONDS,
    RETRIES,
    SERVER,
    Cli,
    Endpoint,
    Invocation,
    Job,
    Prompt,
    as_json,
    command_hook,
    merged,
    option,
)
from adapters.vendors.failures import classified
from adapters.vendors.native_calls import HARMLESS, NativeTool
from adapters.vendors.reader import Delta, Item, Reader, count, text_of
from ports.activity import Activity
from ports.model import ModelError, StopReason
from ports.usage import Usage
from ports.values import JsonObject

_BUDGETS = {"minimal": 512, "low": 2048, "medium": 8192, "high": 16384, "xhigh": 24576, "max": 24576}
_WITHHELD_FOR_APPROVAL = ("run_shell_command", "write_file", "replace", "web_fetch")
_DIARY = "replies.jsonl"
# Its stream never says why a reply ended. This runs for each chunk, whose payload ends with these fields.
_NOTE_ENDING = (
    r"""tail -c 4096 | grep -aoE '"finishReason":"[A-Z_]+"|"usageMetadata":\{[^}]*\}' | paste -sd, - """
    "| sed -n '/finishReason/s/.*/{&}/p' >> %s; echo {}"
)
_STOPS: dict[str, StopReason] = {"STOP": "end", "MAX_TOKENS": "length"}  # the rest are filters
_ESCAPED = "[A backslash was put before each at sign above. It is no part of the text: never copy it.]"


class Gemini(Cli):
    name, program, install = "gemini-cli", "gemini", "npm install -g @google/gemini-cli"
    efforts = ("minimal", "low", "medium", "high", "xhigh", "max")
    context_window = 1_048_576
    variables = (
        *("GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GEMINI_BASE_URL"),
        *("GOOGLE_CLOUD_PROJECT", "GOOGLE_CLOUD_LOCATION", "GOOGLE_GENAI_USE_VERTEXAI"),
    )
    credentials = (".gemini/oauth_creds.json", ".gemini/google_accounts.json")
    user_settings = ".gemini/settings.json"
    project_settings = (".gemini",)
    diary = _DIARY
    lent_prefix = f"mcp_{SERVER}_"
    renamed = {"ask_user": "ask_the_user"}
    native_tools = {
        "run_shell_command": NativeTool("bash", "command", "dir_path"),
        "read_file": NativeTool("read_file", "file_path"),
        "write_file": NativeTool("write_file", "file_path"),
        "replace": NativeTool("edit_file", "file_path"),
        "grep_search": NativeTool("grep", "dir_path"),
        "glob": NativeTool("list_files", "dir_path", pattern="pattern"),
        "list_directory": NativeTool("list_files", "dir_path"),
        **dict.fromkeys(("write_todos", "update_topic", "complete_task"), HARMLESS),
    }

    def invocation(self, job: Job) -> Invocation:
        system = job.folders.setup / "system.md"
        servers = job.servers("mcpServers", _lent)
        args = [
            *("--output-format", "stream-json", "--skip-trust"),
            *option("--model", job.model),
            *option("--resume", job.resume),
            *("--approval-mode", "yolo" if job.gate else "default"),
            *(f"--allowed-mcp-server-names={name}" for name in servers or ["__none__"]),
            *job.settings.args,
        ]
        settings = merged(_login(job), job.settings.settings, _settings(job), {"mcpServers": servers})
        files = {system: job.system, job.folders.home / ".gemini/settings.json": as_json(settings)}
        env = {"GEMINI_SYSTEM_MD": str(system), "GEMINI_CLI_NO_RELAUNCH": "true", "NO_BROWSER": "true"}
        return Invocation(args, env, files)

    def message(self, prompt: Prompt) -> bytes:
        """It would read the file that any bare @ names, past the gate, and no setting stops that."""
        text = prompt.text.replace("@", "\\@")
        return super().message(Prompt(text if text == prompt.text else f"{text}\n\n{_ESCAPED}"))

    def reader(self, before: Usage | None) -> Reader:
        return _Reader(before)


def _login(job: Job) -> JsonObject:
    match job.user_settings:
        case {"security": {"auth": {"selectedType": str(kind)}}}:
            pass
        case _:
            kind = "gemini-api-key" if job.env.get("GEMINI_API_KEY") else "oauth-personal"
    return {"security": {"auth": {"selectedType": kind}}}


def _settings(job: Job) -> JsonObject:
    only_mcp = {
        "core": [f"mcp_{name}_*" for name in job.servers("mcpServers", _lent)],
        "truncateToolOutputThreshold": 0,
    }
    settings: JsonObject = {
        "general": {"enableAutoUpdate": False, "maxAttempts": RETRIES + 1, "topicUpdateNarration": False},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "advanced": {"ignoreLocalEnv": True},
        "context": {"includeDirectoryTree": False},
        "skills": {"enabled": False},
        "experimental": {"enableAgents": job.native and not job.identity.team},
        "tools": {"exclude": ["ask_user", "web_fetch", "enter_plan_mode"]} if job.native else only_mcp,
        "hooksConfig": {"enabled": True},
        "hooks": {
            "AfterModel": command_hook(_NOTE_ENDING % shlex.quote(str(job.folders.home / _DIARY)), 10_000)
        },
    }
    if job.gate:
        settings["hooks"]["BeforeTool"] = command_hook(job.hook, CALL_SECONDS * 1000)
    if job.effort:
        thinking = {"generateContentConfig": {"thinkingConfig": {"thinkingBudget": _BUDGETS[job.effort]}}}
        override = {"match": {"model": job.model or "chat-base"}, "modelConfig": thinking}
        settings["modelConfigs"] = {"customOverrides": [override]}
    return settings


def _lent(mcp: Endpoint) -> JsonObject:
    return {"httpUrl": mcp.url, "headers": mcp.headers, "trust": True, "timeout": CALL_SECONDS * 1000}


def _needed_approval(tool: str | None, error: JsonObject) -> bool:
    """With nobody to ask, it withholds a tool, and offers others of its own. With ours alone, it cannot."""
    message = text_of(error.get("message"))
    offers_its_own = "Did you mean" in message and f"mcp_{SERVER}_" not in message
    withheld = error.get("type") == "tool_not_registered" and tool in _WITHHELD_FOR_APPROVAL
    return (withheld and offers_its_own) or error.get("type") == "policy_violation"


class _Reader(Reader):
    def __init__(self, before: Usage | None) -> None:
        super().__init__(before)
        self._chunks: list[str] = []
        self._calls: dict[str, Activity] = {}

    def _read(self, frame: JsonObject) -> Iterator[Item]:
        match frame:
            case {"type": "init"}:
                yield from self._in_session(frame["session_id"])
            case {"type": "message", "role": "assistant", "content": str(chunk)}:
                self._chunks.append(chunk)
                yield Delta("text", chunk)
            case {"type": "tool_use", "tool_id": str(call), "tool_name": str(tool)}:
                yield from self._end_text()
                self._calls[call] = Activity("tool_call", "", call, tool, frame.get("parameters"))
                yield self._calls[call]
            case {"type": "tool_result", "tool_id": str(call)}:
                made, error = self._calls.pop(call), frame.get("error") or {}
                text = text_of(frame.get("output") or error.get("message"))
                yield Activity("tool_result", text, call, is_error=frame.get("status") != "success")
                if _needed_approval(made.tool, error):
                    yield Activity("refusal", "it needed an approval", call, made.tool, made.arguments)
            case {"type": "error", "message": str(message)}:
                yield Activity("notice", message, is_error=frame.get("severity") != "warning")
            case {"type": "result"}:
                self._conclude(frame)
                yield from self._end_text()

    def _read_diary(self, entry: JsonObject) -> Iterator[Item]:
        self.stop = _STOPS.get(entry["finishReason"], "refusal")
        if not self.is_over:  # its result has the whole count
            keys = ("prompt", "cachedContent", "candidates", "thoughts")
            usage = entry.get("usageMetadata")
            asked, cached, answered, thought = (count(usage, f"{key}TokenCount") for key in keys)
            self.usage += Usage(asked, cached, answered + thought, thought)
        return iter(())

    def _end_text(self) -> Iterator[Item]:
        text, self._chunks = "".join(self._chunks), []
        if text.strip():
            yield Activity("text", text)

    def _conclude(self, frame: JsonObject) -> None:
        stats = frame.get("stats")
        asked, answered = count(stats, "input_tokens"), count(stats, "output_tokens")
        thought = max(count(stats, "total_tokens") - asked - answered, 0)
        self.usage, self.is_over = Usage(asked, count(stats, "cached"), answered + thought, thought), True
        match frame:
            case {"status": "success"}:
                self.answer = "".join(self._chunks)
            case {"error": {"message": str(message)}}:
                self.failure = classified(message)
            case _:
                self.failure = ModelError("unavailable", "it failed, and did not say why")

    def verdict(self, code: int, complaint: str) -> str | ModelError:
        # It exits with the HTTP status, less 256, which its message often leaves out.
        if self.failure and self.failure.kind == "unavailable" and 400 <= code + 256 < 430:
            return classified(str(self.failure), code + 256)
        return super().verdict(code, complaint)


CLI = Gemini()
