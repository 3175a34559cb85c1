"""opencode."""

import json
from collections.abc import Iterator

from msgspec.structs import replace

from adapters.vendors.cli import CALL_SECONDS, SERVER, Cli, Endpoint, Invocation, Job, as_json, merged, option
from adapters.vendors.failures import classified
from adapters.vendors.native_calls import HARMLESS, PATCH, NativeTool
from adapters.vendors.reader import Item, Reader, count, price, said, text_of
from ports.activity import Activity
from ports.usage import Usage
from ports.values import JsonObject

_OFF = "AUTOUPDATE PROJECT_CONFIG CLAUDE_CODE EXTERNAL_SKILLS LSP_DOWNLOAD".split()
_REFUSED = ("rejected permission", "specified a rule which prevents you")
_PACKAGE = {"dependencies": {"@opencode-ai/plugin": "*"}}
# Without these, it would first install that package, which our plug-in does not need.
_INSTALLED = {
    "package.json": json.dumps(_PACKAGE),
    "package-lock.json": json.dumps({"packages": {"": _PACKAGE}}),
    "node_modules/.keep": "",
    ".gitignore": "",
}
# The config denies every tool, and only this lifts that. So a plug-in that fails to load fails closed.
_PLUGIN = """\
const gate = %s
export const Gate = async () => ({
  config: async (config) => { config.permission = gate.permission },
  "tool.execute.before": async (input, output) => {
    const body = JSON.stringify({ tool_name: input.tool, tool_input: output.args })
    const answer = await (await fetch(gate.url, { method: "POST", headers: gate.headers, body })).json()
    if (answer.allowed !== true) throw new Error(answer.reason)
  },
})
"""


class Opencode(Cli):
    name, program, install = "opencode", "opencode", "npm install -g opencode-ai"
    efforts = ("minimal", "low", "medium", "high", "xhigh", "max")
    variants = ("thinking",)
    variables = ("OPENCODE_API_KEY",)
    credentials = (".local/share/opencode/auth.json",)
    user_settings, moved_by = ".config/opencode/opencode.json", {".config": "XDG_CONFIG_HOME"}
    project_settings = (".opencode", "opencode.json", "opencode.jsonc")  # it loads their plug-ins regardless
    lent_prefix = f"{SERVER}_"
    native_tools = {
        "bash": NativeTool("bash", "command", "workdir"),
        "read": NativeTool("read_file", "filePath"),
        "write": NativeTool("write_file", "filePath"),
        "edit": NativeTool("edit_file", "filePath"),
        "apply_patch": NativeTool(PATCH, "patchText"),
        "grep": NativeTool("grep", "path"),
        "glob": NativeTool("list_files", "path", pattern="pattern"),
        **dict.fromkeys(("todowrite", "invalid"), HARMLESS),
    }
    takes_images = True

    def invocation(self, job: Job) -> Invocation:
        setup, agent, images = (
            job.folders.setup,
            job.identity.slug,
            job.folders.image_files(job.prompt.images),
        )
        args = [
            *("run", "--format", "json", "--thinking", "--agent", agent, "--title", agent),
            *option("--model", job.model),
            *option("--variant", job.effort or job.variant),
            *option("--session", job.resume),
            *(f"--file={path}" for path in images),
            *job.settings.args,
        ]
        # From a file, since it would expand {env:...} and {file:...} in the text itself.
        prompt = f"{{file:{setup / 'system.md'}}}"
        ours = {
            "$schema": "https://opencode.ai/config.json",  # or it would write that in
            "autoupdate": False,
            "share": "disabled",
            **dict.fromkeys(
                ("snapshot", "lsp", "formatter"), False
            ),  # the last two run the checkout's programs
            "agent": {
                agent: {"description": job.identity.name or agent, "mode": "primary", "prompt": prompt}
            },
            "permission": {"*": "deny", f"{SERVER}_*": "allow"},
            "mcp": job.servers("mcp", _lent),
            "plugin": [(setup / "gate.js").as_uri()] if job.gate else [],
        }
        users = job.users("model", "small_model", "provider", "enabled_providers", "disabled_providers")
        config = setup / "config/opencode"  # where no tool of its own can leave a plug-in
        files = {
            setup / "system.md": job.system,
            config / "opencode.json": as_json(merged(users, job.settings.settings, ours)),
            **{config / name: content for name, content in _INSTALLED.items()},
            **({setup / "gate.js": _plugin(job, job.gate)} if job.gate else {}),
        }
        env = {f"OPENCODE_DISABLE_{what}": "1" for what in _OFF}
        return Invocation(args, {**env, "XDG_CONFIG_HOME": str(config.parent)}, {**files, **images})

    def reader(self, before: Usage | None) -> Reader:
        return _Reader(before)


def _plugin(job: Job, gate: Endpoint) -> str:
    if job.native:
        withheld = ("question", "webfetch", "skill", *(["task"] if job.identity.team else []))
        permission = {"*": "allow", **dict.fromkeys(withheld, "deny")}
    else:
        permission = {"*": "deny", **{f"{name}_*": "allow" for name in job.servers("mcp", _lent)}}
    return _PLUGIN % json.dumps({"url": gate.url, "headers": gate.headers, "permission": permission})


def _lent(mcp: Endpoint) -> JsonObject:
    remote = {"type": "remote", "url": mcp.url, "headers": mcp.headers}
    return {**remote, "oauth": False, "timeout": CALL_SECONDS * 1000}


class _Reader(Reader):
    """It has no closing frame: the answer is the text of a last step that stopped."""

    def __init__(self, before: Usage | None) -> None:
        super().__init__(before)
        self._texts: list[str] = []
        self._was_refused = False

    def _read(self, frame: JsonObject) -> Iterator[Item]:
        yield from self._in_session(frame.get("sessionID"))
        other = frame.get("sessionID") if frame.get("sessionID") != self._session else None
        match frame:
            case {"type": "text" | "reasoning" as kind, "part": {"text": str(text)}} if other:
                yield Activity(kind, text, subagent=other)
            case {"type": "text" | "reasoning" as kind, "part": {"text": str(text)}}:
                self._texts += [text] if kind == "text" else []
                yield from said(kind, text)
            case {"type": "tool_use", "part": {"callID": str(call), "tool": str(tool), "state": dict(state)}}:
                text, failed = text_of(state.get("output") or state.get("error")), state["status"] == "error"
                yield Activity("tool_call", "", call, tool, state.get("input"), subagent=other)
                yield Activity("tool_result", text, call, tool, is_error=failed, subagent=other)
                if failed and any(words in text[:100] for words in _REFUSED):
                    self._was_refused = True
                    yield Activity("refusal", text, call, tool, state.get("input"), subagent=other)
            case {"type": "step_start"} if not other:
                self._texts, self._was_refused, self.answer, self.failure = [], False, None, None
            case {"type": "step_finish", "part": dict(part)}:
                self._count(part)
                if not other and (part.get("reason") in ("stop", "length") or self._was_refused):
                    self.answer = "\n\n".join(self._texts)
                    self.stop = "length" if part.get("reason") == "length" else "end"
            case {"type": "error", "error": dict(error)} if not other:
                data = error["data"] if isinstance(error.get("data"), dict) else {}
                message = f"{error.get('name')}: {data.get('message', 'no cause given')}"
                self.failure = classified(message, data.get("statusCode"))

    def _count(self, part: JsonObject) -> None:
        tokens = part.get("tokens") or {}
        cached, thought = count(tokens.get("cache"), "read"), count(tokens, "reasoning")
        asked = count(tokens, "input") + cached + count(tokens.get("cache"), "write")
        step = Usage(asked, cached, count(tokens, "output") + thought, thought, price(part.get("cost")))
        self.usage = (self.usage if self.usage.input_tokens else replace(self.usage, cost_usd=0)) + step


CLI = Opencode()
