"""Codex."""

from collections.abc import Iterator

import tomlkit

from adapters.vendors.cli import (
    CALL_SECONDS,
    RETRIES,
    SERVER,
    Cli,
    Endpoint,
    Invocation,
    Job,
    command_hook,
    merged,
    option,
)
from adapters.vendors.failures import classified
from adapters.vendors.native_calls import HARMLESS, PATCH, NativeTool
from adapters.vendors.reader import CallEnded, Item, Reader, count, said, since, text_of
from ports.activity import Activity
from ports.model import ModelError
from ports.usage import Usage
from ports.values import JsonObject

# Each of these acts without passing the hook, or reaches the vendor for more than the model.
_NEVER = (
    "apps plugins browser_use computer_use image_generation goals tool_suggest shell_snapshot "
    "unbounded_connection_retries daemon_auto_start sleep_tool"
).split()
_ITEM_TOOLS = {"command_execution": "shell", "file_change": "apply_patch", "web_search": "web_search"}
_SCRIPT_TOOLS = ("exec", "wait")  # of its newer models. They meet neither the hook nor its stream


class Codex(Cli):
    name, program, install = "codex", "codex", "npm install -g @openai/codex"
    efforts = ("minimal", "low", "medium", "high", "xhigh", "max")
    context_window = 272_000
    variables = ("CODEX_API_KEY", "OPENAI_API_KEY")
    credentials = (".codex/auth.json",)
    user_settings, moved_by = ".codex/config.toml", {".codex": "CODEX_HOME"}
    diary = ".codex/sessions/*/*/*/rollout-*.jsonl"
    lent_prefix = f"mcp__{SERVER}__"
    native_tools = {
        "Bash": NativeTool("bash", "command", "workdir"),
        "apply_patch": NativeTool(PATCH, "command"),
        "view_image": NativeTool("read_file", "path"),
        "update_plan": HARMLESS,
    }
    takes_images = keeps_tools = True
    rereads_system = False

    def invocation(self, job: Job) -> Invocation:
        home, images = job.folders.home / ".codex", job.folders.image_files(job.prompt.images)
        args = [
            "exec",
            *(["resume", job.resume] if job.resume else []),
            *(f"--image={path}" for path in images),
            *("--json", "--skip-git-repo-check"),
            *option("--model", job.model),
            # Its own sandbox cannot start inside ours.
            *(["--dangerously-bypass-approvals-and-sandbox"] if job.native else []),
            "--dangerously-bypass-hook-trust",  # or it skips the hook, silently
            *job.settings.args,
        ]
        users = job.users("model", "model_provider", "model_providers", "openai_base_url", "chatgpt_base_url")
        config = merged(users, job.settings.settings, _config(job))
        retries = {"stream_max_retries": RETRIES, "request_max_retries": 0}
        config = merged(
            {"model_providers": dict.fromkeys(config.get("model_providers", ()), retries)}, config
        )
        env = {"CODEX_HOME": str(home)}
        return Invocation(args, env, {home / "config.toml": tomlkit.dumps(config), **images})

    def reader(self, before: Usage | None) -> Reader:
        return _Reader(before)


def _config(job: Job) -> JsonObject:
    servers = {
        name: {"default_tools_approval_mode": "approve", **server}  # the hook has asked by then
        for name, server in job.servers("mcp_servers", _lent).items()
    }
    features = dict.fromkeys(_NEVER, False) | {"shell_tool": job.native, "view_image": job.native}
    return {
        "developer_instructions": job.system,
        **({"model_reasoning_effort": job.effort} if job.effort else {}),
        "approval_policy": "never",
        "sandbox_mode": "read-only",
        # Both would describe the folder that it starts in, and not where the lent tools work.
        "include_permissions_instructions": False,
        "include_environment_context": job.native,
        "skills": {"include_instructions": False},
        "web_search": "disabled",
        "agents": {"enabled": False},
        "project_doc_max_bytes": 0,  # AGENTS.md is in the system prompt already
        "check_for_update_on_startup": False,
        "analytics": {"enabled": False},
        # What is typed into a terminal of its own would not pass the hook.
        "features": features | {"unified_exec_tty": False, "hooks": True},
        "tools": {"experimental_request_user_input": {"enabled": False}},
        "projects": {job.cwd: {"trust_level": "untrusted"}},
        "mcp_servers": servers,
        "hooks": {"PreToolUse": command_hook(job.hook, CALL_SECONDS)},
    }


def _lent(mcp: Endpoint) -> JsonObject:
    return {
        "url": mcp.url,
        "http_headers": mcp.headers,
        "required": True,
        "tool_timeout_sec": CALL_SECONDS,
        "supports_parallel_tool_calls": True,
        # Or the model must search for them, and call them from scripts that do not wait.
        "omit_tools_from": ["deferred", "code_mode"],
    }


class _Reader(Reader):
    marks_calls = True  # its stream leaves out the calls that it refuses

    def __init__(self, before: Usage | None) -> None:
        super().__init__(before)
        self._last_text = ""
        self._begun: set[str] = set()
        self._metered: Usage | None = None  # by the diary
        self._called: dict[str, str] = {}  # likewise: the tools of the calls that have no output yet
        self._ends_with_a_call = False

    def _read(self, frame: JsonObject) -> Iterator[Item]:
        match frame:
            case {"type": "thread.started"}:
                yield from self._in_session(frame["thread_id"])
            case {"type": "error", "message": str(message)}:  # only turn.failed is a verdict
                if message.startswith("Reconnecting"):
                    yield from self._retrying(message)
                else:
                    yield Activity("notice", message, is_error=True)
            case {"type": "item.completed", "item": {"type": "agent_message", "text": str(text)}}:
                self._last_text = text if text.strip() else self._last_text
                yield from said("text", text)
            case {"type": "item.completed", "item": {"type": "reasoning", "text": str(text)}}:
                yield from said("reasoning", text)
            case {"type": "item.completed", "item": {"type": "error", "message": str(warning)}}:
                if "--dangerously-bypass-hook-trust" not in warning:
                    yield Activity("notice", warning)
            case {"type": "item.started" | "item.completed" as stage, "item": dict(item)}:
                yield from self._tool(item, is_done=stage == "item.completed")
            case {"type": "turn.completed"}:
                self.answer, self.is_over = self._last_text, True
                self._count(frame.get("usage"))
            case {"type": "turn.failed"}:
                self.failure, self.is_over = classified("the turn failed"), True
                self.failure = classified(frame["error"]["message"])

    def _read_diary(self, entry: JsonObject) -> Iterator[Item]:
        match entry["type"], entry["payload"]:
            case "token_usage_record", {"usage": usage}:
                self.usage = self._metered = (self._metered or Usage()) + _tokens(usage)
            case "response_item", {"type": "message", "role": "assistant", "content": content}:
                self._ends_with_a_call &= not text_of(content).strip()
            case "response_item", {"call_id": str(call), "name": str(tool), **rest} if "output" not in rest:
                self._called[call], self._ends_with_a_call = f"{rest.get('namespace') or ''}{tool}", True
                if self._called[call] in _SCRIPT_TOOLS:
                    given = {"input": rest.get("input") or rest.get("arguments")}
                    yield Activity("tool_call", "", call, tool, given)
            case "response_item", {"call_id": str(call), "output": output} if call in self._called:
                if (tool := self._called.pop(call)) in _SCRIPT_TOOLS:
                    yield Activity("tool_result", text_of(output), call, tool)
                yield CallEnded()

    def verdict(self, code: int, complaint: str) -> str | ModelError:
        verdict = super().verdict(code, complaint)
        return "" if isinstance(verdict, str) and self._ends_with_a_call else verdict

    def _tool(self, item: JsonObject, *, is_done: bool) -> Iterator[Item]:
        call, kind = item["id"], item["type"]
        if kind == "mcp_tool_call":
            tool, arguments = f"mcp__{item['server']}__{item['tool']}", item.get("arguments")
        else:
            tool = _ITEM_TOOLS[kind]
            arguments = {key: item[key] for key in ("command", "changes", "query") if key in item}
        if call not in self._begun:
            self._begun.add(call)
            self._last_text = ""  # what led up to a call is no answer
            yield Activity("tool_call", "", call, tool, arguments)
        if not is_done:
            return
        self._begun.remove(call)
        status = item.get("status", "completed")
        output = item.get("aggregated_output") or text_of((item.get("result") or {}).get("content"))
        output = output or (item.get("error") or {}).get("message", "")
        yield Activity("tool_result", output, call, tool, is_error=status != "completed")
        never_ran = kind == "command_execution" and status == "failed" and item.get("exit_code") is None
        if never_ran or status == "declined":
            yield Activity("refusal", "it needed an approval", call, tool, arguments)

    def _count(self, usage: object) -> None:
        self.accumulated = total = _tokens(usage)
        if self.before and not self._metered:
            self.usage = since(total, self.before) if total.input_tokens > self.before.input_tokens else total


def _tokens(usage: object) -> Usage:
    keys = ("input_tokens", "cached_input_tokens", "output_tokens", "reasoning_output_tokens")
    return Usage(*(count(usage, key) for key in keys))


CLI = Codex()
