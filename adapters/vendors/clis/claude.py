"""Claude Code."""

import json
import os
import time
from collections.abc import Iterator

from msgspec.structs import replace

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
from adapters.vendors.native_calls import NativeTool
from adapters.vendors.reader import Delta, Item, Reader, count, price, text_of
from ports.activity import Activity
from ports.model import ModelError
from ports.usage import Usage
from ports.values import JsonObject

_ENV = {
    "DISABLE_AUTOUPDATER": "1",
    "DISABLE_TELEMETRY": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # or an @path in a prompt would read that file, past the gate
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",
    "CLAUDE_BASH_MAINTAIN_PROJECT_WORKING_DIR": "1",
    "CLAUDE_CODE_MAX_RETRIES": str(RETRIES),
    "CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS": "0",
    "ENABLE_TOOL_SEARCH": "false",
    "MAX_MCP_OUTPUT_TOKENS": "100000",
    "MCP_TOOL_TIMEOUT": str(CALL_SECONDS * 1000),
}


class Claude(Cli):
    name, program, install = "claude-code", "claude", "npm install -g @anthropic-ai/claude-code"
    efforts = ("low", "medium", "high", "xhigh", "max")
    variables = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL", "CLAUDE_CODE_OAUTH_TOKEN")
    login_variables = ("CLAUDE_CODE_OAUTH_TOKEN",)
    credentials = (".claude/.credentials.json",)
    user_settings, needs_user_settings = ".claude.json", False
    moved_by = dict.fromkeys((".claude", ".claude.json"), "CLAUDE_CONFIG_DIR")
    lent_prefix = f"mcp__{SERVER}__"
    native_tools = {
        "Bash": NativeTool("bash", "command"),
        "Read": NativeTool("read_file", "file_path"),
        "Write": NativeTool("write_file", "file_path"),
        "Edit": NativeTool("edit_file", "file_path"),
        "NotebookEdit": NativeTool("edit_file", "notebook_path"),
        "Grep": NativeTool("grep", "path"),
        "Glob": NativeTool("list_files", "path", pattern="pattern"),
    }
    hook_allows = json.dumps(
        {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "allow"}}
    )
    counts_steps = takes_steers = takes_images = takes_plugins = True

    def invocation(self, job: Job) -> Invocation:
        setup, settings = job.folders.setup, job.settings
        ours: JsonObject = {"permissions": {"allow": [f"mcp__{SERVER}"]}}
        if job.gate:
            ours |= {"disableAllHooks": False, "hooks": {"PreToolUse": command_hook(job.hook, CALL_SECONDS)}}
        plugins = [os.path.expanduser(folder) for folder in settings.plugin_dirs if job.gate]
        tools = ["Skill"] if plugins else []
        if job.native:  # by name, since some of the rest run commands that no rule would see
            tools += [*self.native_tools, "WebSearch", *([] if job.identity.team else ["Agent"])]
        args = [
            *("--print", "--verbose", "--input-format", "stream-json", "--output-format", "stream-json"),
            *("--replay-user-messages", "--include-partial-messages"),
            *option("--model", job.model),
            *option("--effort", job.effort),
            *(("--resume", job.resume, "--allow-account-switch") if job.resume else ()),
            *("--append-system-prompt-file", str(setup / "system.md"), "--system-prompt-snapshot", "off"),
            # No settings of the checkout's, and none that a tool has left in its home.
            *("--setting-sources", "", "--settings", str(setup / "settings.json")),
            *("--mcp-config", str(setup / "mcp.json"), "--strict-mcp-config"),
            *("--permission-mode", "dontAsk"),  # so only our hook can allow
            *("--tools", ",".join(tools)),
            *(() if plugins else ("--disable-slash-commands",)),
            *(word for folder in plugins for word in ("--plugin-dir", os.path.realpath(folder))),
            *settings.args,
        ]
        files = {
            setup / "system.md": job.system,
            setup / "settings.json": as_json(merged(settings.settings, ours)),
            setup / "mcp.json": as_json({"mcpServers": job.servers("mcpServers", _lent)}),
        }
        env = {name: job.env.get(name, value) for name, value in _ENV.items()}
        return Invocation(args, {**env, "CLAUDE_CONFIG_DIR": str(job.folders.home / ".claude")}, files)

    def message(self, prompt: Prompt) -> bytes:
        text = super().message(prompt).decode()
        images = [
            {"type": "image", "source": {"type": "base64", "media_type": one.media_type, "data": one.data}}
            for one in prompt.images
        ]
        content = [*images, {"type": "text", "text": text}] if images else text
        return json.dumps({"type": "user", "message": {"role": "user", "content": content}}).encode() + b"\n"

    def reader(self, before: Usage | None) -> Reader:
        return _Reader(before)


def _lent(mcp: Endpoint) -> JsonObject:
    return {"type": "http", "url": mcp.url, "headers": mcp.headers}


class _Reader(Reader):
    def __init__(self, before: Usage | None) -> None:
        super().__init__(before)
        self._concluded = Usage()  # by results
        self._earlier = self._current = Usage()  # by the messages since, whose cost is not known yet
        self._streams = self._echoes = self._has_tasks = False
        self._refused: set[str] = set()
        self._spent: ModelError | None = None

    def _read(self, frame: JsonObject) -> Iterator[Item]:
        subagent = frame.get("parent_tool_use_id")
        match frame:
            case {"type": "system", "subtype": "init"}:
                yield from self._in_session(frame["session_id"])
            case {"type": "system", "subtype": "api_retry"}:
                status = frame.get("error_status")
                cause = f"{frame.get('error')}, status {status}" if status else str(frame.get("error"))
                yield from self._retrying(f"request {frame.get('attempt')} failed ({cause})", status)
            case {"type": "system", "subtype": "permission_denied"}:
                yield from self._refusal(frame)
            case {"type": "system", "subtype": "background_tasks_changed"}:
                self._has_tasks = bool(frame.get("tasks"))
            case {"type": "rate_limit_event", "rate_limit_info": {"status": str(status)} as limit}:
                message = f"its {limit.get('rateLimitType', 'usage')} limit: {status}"
                wait = max(count(limit, "resetsAt") - time.time(), 0) or None
                self._spent = ModelError("quota", message, retry_after=wait) if status == "rejected" else None
                yield Activity("rate_limit", message, arguments=limit, is_error=status == "rejected")
            case {"type": "stream_event", "event": dict(event)} if not subagent:
                yield from self._stream_event(event)
            case {"type": "assistant"} if frame.get("is_api_error_message") or frame.get("aborted"):
                yield Activity(
                    "notice", text_of(frame["message"]["content"]), is_error=True, subagent=subagent
                )
            case {"type": "user", "isReplay": True} if not subagent:
                self._echoes, self.unread = True, self.unread - 1
            case {"type": "assistant" | "user" as role, "message": {"content": list(blocks)}}:
                for block in blocks:
                    yield from self._block(block, role, subagent)
            case {"type": "result"} if not subagent:
                yield from self._result(frame)

    def _stream_event(self, event: JsonObject) -> Iterator[Item]:
        self._streams = True
        match event:
            case {"delta": {"type": "text_delta", "text": str(text)}}:
                yield Delta("text", text)
            case {"delta": {"type": "thinking_delta", "thinking": str(text)}}:
                yield Delta("reasoning", text)
            case {"type": "message_start", "message": {"usage": usage}}:
                self._earlier, self._current = self._earlier + self._current, _tokens(usage)
            case {"type": "message_delta", "usage": usage}:
                self._current = replace(self._current, output_tokens=count(usage, "output_tokens"))
        self.usage = self._concluded + self._earlier + self._current

    def _block(self, block: object, role: str, subagent: str | None) -> Iterator[Item]:
        match block:
            case {"type": "text", "text": str(text)} if role == "assistant" and text.strip():
                if not (self._streams or subagent):
                    yield Delta("text", text)
                yield Activity("text", text, subagent=subagent)
            case {"type": "thinking", "thinking": str(text)} if text.strip():
                yield Activity("reasoning", text, subagent=subagent)
            case {"type": "tool_use", "id": str(call), "name": str(tool), "input": dict(arguments)}:
                yield Activity("tool_call", "", call, tool, arguments, subagent=subagent)
            case {"type": "tool_result", "tool_use_id": str(call), **rest}:
                text, failed = text_of(rest.get("content")), bool(rest.get("is_error"))
                yield Activity("tool_result", text, call, is_error=failed, subagent=subagent)

    def _refusal(self, denial: JsonObject) -> Iterator[Item]:
        if (call := denial["tool_use_id"]) not in self._refused:
            self._refused.add(call)
            reason = denial.get("message") or "it needed an approval"
            yield Activity("refusal", reason, call, denial.get("tool_name"), denial.get("tool_input"))

    def _result(self, frame: JsonObject) -> Iterator[Item]:
        self._concluded += _tokens(frame.get("usage"))
        self._earlier = self._current = Usage()
        cost, earlier = price(frame.get("total_cost_usd")), (self.before or Usage()).cost_usd or 0
        if cost:  # which accumulates across resumes, unless the last run was killed
            self.accumulated = Usage(cost_usd=cost)
            cost = round(cost - earlier, 12) if cost > earlier else cost
        self.usage = replace(self._concluded, cost_usd=cost if self.before else None)
        text = text_of(frame.get("result"))
        if frame.get("is_error") or frame.get("subtype") != "success":
            cause = text or "; ".join(map(str, frame.get("errors") or ())) or str(frame.get("subtype"))
            self.failure = classified(cause, frame.get("api_error_status"))
            if self._spent and self.failure.kind == "rate_limit":
                self.failure = self._spent
            elif self._spent and self.failure.kind == "quota":
                self.failure.retry_after = self._spent.retry_after
        else:
            self.answer = text or self.answer or ""
            self.stop = "length" if frame.get("stop_reason") == "max_tokens" else "end"
        self.is_over = bool(self.failure) or not (self._has_tasks or (self._echoes and self.unread > 0))
        for denial in frame.get("permission_denials") or ():
            yield from self._refusal(denial)


def _tokens(usage: JsonObject | None) -> Usage:
    cached = count(usage, "cache_read_input_tokens")
    fresh = count(usage, "input_tokens") + count(usage, "cache_creation_input_tokens")
    thinking = count((usage or {}).get("output_tokens_details"), "thinking_tokens")
    return Usage(fresh + cached, cached, count(usage, "output_tokens"), thinking)


CLI = Claude()
