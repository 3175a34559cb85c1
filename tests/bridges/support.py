"""The other side of each bridge: the official SDKs, talking to the real command."""

from contextlib import asynccontextmanager

import acp
import anyio
from acp import schema
from ag_ui.core import Event
from mcp import Client, StdioServerParameters
from pydantic import TypeAdapter

from tests.support.waiting import eventually

_EVENTS = TypeAdapter(Event)


class Editor:
    """Each of `answers` settles one permission request. With none left, it never answers."""

    def __init__(self):
        self.updates, self.asked, self.answers, self.withdrawn = [], [], [], 0

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, session_id, tool_call, options, **_):
        self.asked.append((tool_call, options))
        if not self.answers:
            try:
                await anyio.sleep_forever()
            finally:
                self.withdrawn += 1
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(option_id=self.answers.pop(0)))

    async def create_elicitation(self, message, mode, **_):
        self.asked.append((message, mode))
        return schema.AcceptElicitationResponse(content={"answer": self.answers.pop(0)})

    def of(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    def text(self, kind="agent_message_chunk"):
        return "".join(update.content.text for update in self.of(kind) if update.content.type == "text")

    async def prompt(self, session, *blocks):
        self.updates.clear()
        self.asked.clear()
        blocks = [
            schema.TextContentBlock(text=block) if isinstance(block, str) else block for block in blocks
        ]
        return (await self.agent.prompt(session_id=session, prompt=blocks)).stop_reason

    async def new_session(self, cwd):
        return (await self.agent.new_session(cwd=str(cwd), mcp_servers=[])).session_id


@asynccontextmanager
async def editing(site, *flags, abilities=None):
    editor, log = Editor(), site.folder / "acp.log"
    with log.open("w") as stderr:
        async with acp.spawn_agent_process(
            editor,
            *site.command,
            "acp",
            *flags,
            env=site.env,
            cwd=site.cwd,
            transport_kwargs={"stderr": stderr.fileno(), "limit": 1 << 24},
            use_unstable_protocol=True,
        ) as (editor.agent, editor.process):
            editor.greeting = await editor.agent.initialize(acp.PROTOCOL_VERSION, abilities)
            yield editor
    assert "Traceback" not in log.read_text(), log.read_text()


def calling(site, *flags, **options):
    command = StdioServerParameters(command=site.command[0], args=["mcp", *flags], env=site.env, cwd=site.cwd)
    return Client(command, **options)


async def session_becomes(site, session_id, status):
    await eventually(lambda: site.client.session(session_id)["session"]["status"] == status)


def checked_run(frames):
    """The frames, once they are shown to be valid by the library's models and in a legal order."""
    for frame in frames:
        event = _EVENTS.validate_python(frame)
        assert not event.model_extra
        assert event.model_dump(mode="json", by_alias=True) == frame
    kinds = [frame["type"] for frame in frames]
    assert kinds[0] == "RUN_STARTED" or kinds == ["RUN_ERROR"]
    assert [kind for kind in kinds[1:-1] if kind.startswith("RUN_")] == []
    assert kinds[-1] in ("RUN_FINISHED", "RUN_ERROR")
    opened, ended = set(), set()
    for frame in frames[1:-1]:
        family, _, verb = frame["type"].rpartition("_")
        key = family, frame.get("toolCallId") or frame.get("messageId") or frame.get("stepName")
        if verb in ("START", "STARTED"):
            assert key not in opened | ended
            opened.add(key)
        elif verb in ("END", "FINISHED"):
            opened.remove(key)
            ended.add(key)
        elif verb in ("CONTENT", "ARGS"):
            assert key in opened
            assert frame["delta"]
        elif verb == "RESULT":
            assert key in ended
    assert not opened
    return frames


def messages(frames, family="TEXT_MESSAGE"):
    """As a front end would show them."""
    shown = {}
    for frame in frames:
        if frame["type"] == f"{family}_CONTENT":
            shown[frame["messageId"]] = shown.get(frame["messageId"], "") + frame["delta"]
        elif frame.get("name") == "agentd.discarded":
            shown.pop(frame["value"]["messageId"], None)
    return list(shown.values())
