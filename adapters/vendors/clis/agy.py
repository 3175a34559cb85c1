"""agy, Antigravity's CLI. It has no known way to switch its tools off, or to ask before it uses one."""

import json
from collections.abc import Iterator

from adapters.vendors.cli import Cli, Invocation, Job, Prompt, as_json, option
from adapters.vendors.failures import classified
from adapters.vendors.reader import Delta, Item, Reader, count, text_of
from ports.activity import Activity
from ports.usage import Usage
from ports.values import JsonObject


class Agy(Cli):
    name, program, install = "agy", "agy", "install Antigravity's CLI"
    efforts = ("low", "medium", "high")
    context_window = 1_048_576
    credentials = (".gemini/antigravity-cli/antigravity-oauth-token",)
    takes_mcp = False

    def invocation(self, job: Job) -> Invocation:
        args = [
            *("--dangerously-skip-permissions", "--input-format", "stream-json"),
            *("--output-format", "stream-json", "--add-dir", job.cwd),
            *([f"--conversation={job.resume}"] if job.resume else []),
            *option("--model", job.model),
            *option("--effort", job.effort),
            *job.settings.args,
        ]
        files = {job.folders.home / ".gemini/GEMINI.md": job.system}
        if job.settings.settings:
            files[job.folders.home / ".gemini/antigravity-cli/settings.json"] = as_json(job.settings.settings)
        return Invocation(args, {}, files)

    def message(self, prompt: Prompt) -> bytes:
        content = super().message(prompt).decode()
        return json.dumps({"event": "user", "message": {"content": content}}).encode() + b"\n"

    def reader(self, before: Usage | None) -> Reader:
        return _Reader(before)


class _Reader(Reader):
    def __init__(self, before: Usage | None) -> None:
        super().__init__(before)
        self._streams = False

    def _read(self, frame: JsonObject) -> Iterator[Item]:
        body = frame.get(frame["event"]) or {}
        yield from self._in_session(frame.get("conversation_id") or body.get("conversation_id"))
        match frame["event"], body:
            case "step_update", {"step_type": "agent_response", "text_delta": str(text)}:
                self._streams = True
                yield Delta("text", text)
            case "step_update", {"step_type": "tool", "state": "DONE" | "ERROR" as state}:
                call, info = str(body.get("step_index")), body.get("tool_info") or {}
                tool, error = body.get("tool_name") or info.get("name"), info.get("error") or {}
                yield Activity("tool_call", "", call, tool, info.get("parameters"))
                text = text_of(info.get("output") or error.get("message"))
                yield Activity("tool_result", text, call, tool, is_error=state == "ERROR")
            case "result", _:
                usage, status = body.get("usage"), str(body.get("status", "success"))
                self.usage = Usage(count(usage, "input_tokens"), 0, count(usage, "output_tokens"))
                self.is_over = True
                if body.get("error") or status.lower() != "success":
                    self.failure = classified(str(body.get("error") or status))
                    return
                self.answer = text_of(body.get("response"))
                if not self._streams:
                    yield Delta("text", self.answer)


CLI = Agy()
