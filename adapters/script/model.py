"""The model port, for names of the form `script/PATH`."""

import json
import os
import time
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, get_args

import anyio
import anyio.to_thread

from adapters.script.faults import error_for
from adapters.script.position import Cursor, Playlist
from ports.errors import UsageError
from ports.messages import AssistantMessage, Origin, Reasoning, ReplyPart, Text, ToolCall
from ports.model import ModelError, ModelInfo, ModelRequest, OnDelta, Reply
from ports.model_choice import Effort, ModelChoice
from ports.script import ScriptedCall, ScriptedReply, deltas, load_script
from ports.values import new_id, well_formed

_PREFIX = "script/"
_CACHED_FILES = 32
# File times advance in ticks, so a file this fresh could change again and look the same.
_SETTLING_SECONDS = 0.05


class ScriptModel:
    def __init__(self) -> None:
        self._load_version = lru_cache(_CACHED_FILES)(lambda path, version: Playlist(load_script(path)))

    async def describe(self, name: str, cwd: str) -> ModelInfo:
        return await anyio.to_thread.run_sync(self._describe, name, cwd)

    async def reply(self, request: ModelRequest, on_delta: OnDelta) -> Reply:
        path = request.model.name.removeprefix(_PREFIX)
        try:
            playlist = await anyio.to_thread.run_sync(self._load, path)
        except UsageError as error:
            raise ModelError("bad_request", str(error)) from None
        cursor = _cursor(request, path)
        script = playlist.script
        index = script.index_at(cursor.position(playlist, request))
        if index == len(script.replies):
            fix = "add a reply, or use a new --session, which plays it from the start"
            raise ModelError("bad_request", f"script {path}: {script.spent_message}; {fix}")
        reply = script.replies[index]
        if reply.expect and (unmet := reply.unmet_expectation(cursor.newest_input(request))):
            raise ModelError("bad_request", f"script {path}: replies[{index}] {unmet}")

        await _stream(reply, on_delta)
        if failure := error_for(reply):
            cursor.failed.append(reply)
            raise failure
        refused = reply.stop == "refusal"
        parts = tuple(part for part in _parts(reply) if not (refused and isinstance(part, ToolCall)))
        return Reply(AssistantMessage(parts, cursor.origin), reply.usage_for(cursor.size), reply.stop)

    def _describe(self, name: str, cwd: str) -> ModelInfo:
        if not (given := name.removeprefix(_PREFIX)) or given == name:
            raise UsageError(f"model {name!r} names no script file; write script/PATH")
        path = os.path.abspath(os.path.join(cwd, given))
        parent, last = os.path.split(path)
        effort = next((each for each in get_args(Effort) if each == last and os.path.isfile(parent)), None)
        script = self._load(path := parent if effort else path).script
        return ModelInfo(ModelChoice(_PREFIX + path, effort), priced=script.is_priced)

    def _load(self, path: str) -> Playlist:
        try:
            status = os.stat(path)
        except (OSError, ValueError):
            status = None  # the loader says why
        if status is None or abs(time.time() - status.st_ctime) < _SETTLING_SECONDS:
            return Playlist(load_script(path))
        return self._load_version(path, (status.st_ino, status.st_ctime_ns, status.st_size))


def _cursor(request: ModelRequest, path: str) -> Cursor:
    if "script" not in request.memo:
        tools = sum(len(tool.name + tool.description + json.dumps(tool.parameters)) for tool in request.tools)
        request.memo["script"] = Cursor(Origin("script", "script", path), len(request.system) + tools)
    cursor: Cursor = request.memo["script"]
    cursor.catch_up(request)
    return cursor


async def _stream(reply: ScriptedReply, on_delta: OnDelta) -> None:
    if reply.delay:
        await anyio.sleep(reply.delay)
    pieces: list[tuple[Literal["text", "reasoning"], str]] = []
    pieces += [("reasoning", piece) for piece in deltas(well_formed(reply.reasoning))]
    pieces += [("text", piece) for piece in deltas(well_formed(reply.text))]
    for kind, piece in pieces[:1] if reply.hold else pieces:
        on_delta(kind, piece)
    if reply.hold:
        await anyio.sleep_forever()  # nothing here can release it, so it lasts until a cancel


def _parts(reply: ScriptedReply) -> Iterator[ReplyPart]:
    if reply.reasoning:
        yield Reasoning(well_formed(reply.reasoning))
    if reply.text:
        yield Text(well_formed(reply.text))
    yield from map(_call, reply.calls)


def _call(call: ScriptedCall) -> ToolCall:
    arguments = call.parsed_arguments
    return ToolCall(
        id=new_id("call"),
        name=well_formed(call.name),
        arguments=json.loads(well_formed(json.dumps(arguments or {}, ensure_ascii=False))),
        wire_id=well_formed(call.id or ""),
        malformed="the arguments are cut short, or are not a JSON object" if arguments is None else None,
    )
