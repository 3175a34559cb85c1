"""agy, Antigravity's CLI. It has no known way to switch its tools off, or to ask before it uses one."""

import json
from collections.abc import Iterator

from adapters.vendors.cli import Cli, Invocation, Job, Prompt, as_json, option
from adapters.vendors.failures import classified
from adapters.vendors.reader import Item, Reader, count, said, text_of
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

    def reader(self, before: Usage) -> Reader:
        return _Reader(before)


class _Reader(Reader):
    def _read(self, frame: JsonObject) -> Iterator[Item]:
        match frame:
            case {"event": "init", "conversation_id": session} | {
                "event": "init",
                "init": {"conversation_id": session},
            }:
                yield from self._in_session(session)
            case {"event": "step_update", "step_update": dict(step)}:
                yield Activity("notice", "a step", arguments=step)
            case {"event": "result", "result": dict(result)}:
                yield from self._in_session(result.get("conversation_id"))
                usage, status = result.get("usage"), str(result.get("status", "success"))
                self.usage, self.is_over = (
                    Usage(count(usage, "input_tokens"), 0, count(usage, "output_tokens")),
                    True,
                )
                if result.get("error") or status.lower() != "success":
                    self.failure = classified(str(result.get("error") or status))
                else:
                    self.answer = text_of(result.get("response"))
                    yield from said("text", self.answer)


CLI = Agy()
