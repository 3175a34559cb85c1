"""The `latest_frame` tool: the newest image in the directory that `vision.watch` names."""

import heapq
import os
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

import anyio
from anyio.from_thread import check_cancelled

from adapters.common.paths import display, is_within
from adapters.common.tool import CoreTool, plain_errors
from ports.errors import UsageError
from ports.media import MAX_MEDIA_BYTES, PDF, Media, VisionSettings, text_and_images
from ports.sandbox import Workspace
from ports.tools import Action, Manifest, Tool, ToolContext, ToolError, ToolOutput
from ports.values import Value

MAX_TRIED = 5
_SUFFIXES = (".jpg", ".jpeg", ".png", ".gif", ".webp")


def frame_tools(media: Media, settings: VisionSettings) -> list[Tool]:
    return [LatestFrame(media, settings.watch)] if settings.watch else []


class NoArguments(Value, frozen=True):
    pass


class LatestFrame(CoreTool[NoArguments]):
    def __init__(self, media: Media, directory: str) -> None:
        manifest = Manifest(read_only=True, approval="allow", described=True)  # the config is the grant
        description = "Get the newest image from the watched camera or screen, with its age."
        super().__init__("latest_frame", description, NoArguments, manifest)
        self._media, self._directory = media, directory

    def describe(self, arguments: NoArguments, workspace: Workspace) -> Action:
        return Action(self.spec.name, read_only=True)

    async def perform(self, arguments: NoArguments, action: Action, context: ToolContext) -> ToolOutput:
        with plain_errors(f"The watched directory {display(self._directory, '')}"):
            paths = await anyio.to_thread.run_sync(self._newest, context)
        problems = []
        for path in paths:
            name = display(path, os.path.dirname(path))
            try:
                data, written = await anyio.to_thread.run_sync(_read_settled, path)
                if self._media.kind_of(data) in (None, PDF):
                    raise UsageError(f"{name} is not an image")
                text, images = text_and_images(await self._media.prepare(data, name, context.image_side))
            except OSError as error:
                problems.append(f"{name}: {error.strerror or error}")
            except UsageError as error:
                problems.append(str(error))
            else:
                skipped = f" Newer, but skipped: {'; '.join(problems)}." if problems else ""
                return ToolOutput(f"{text}, written {_age(written)} ago.{skipped}", images=images)
        if problems:
            raise ToolError(f"None of the newest frames can be used: {'; '.join(problems)}.")
        raise ToolError("The watched directory holds no image yet.")

    def _newest(self, context: ToolContext) -> list[str]:
        directory, root = os.path.realpath(self._directory), context.workspace.root
        if is_within(self._directory, root) and not is_within(directory, root):  # the agent may have made it
            raise ToolError("The watched directory is a symbolic link that leads out of the workspace.")
        workspace = context.workspace
        movable = any(is_within(self._directory, top) for top in (root, *workspace.profile.writable))
        hidden = any(is_within(directory, top) for top in workspace.hidden) and not context.may_read(
            directory
        )
        # The config names it, so it is shown even under a dot directory, unless an agent's link led there.
        opened = hidden and (directory == os.path.normpath(self._directory) or not movable)
        frames = _frames(directory, (lambda _: True) if opened else context.may_read)
        return [path for _, path in heapq.nlargest(MAX_TRIED, frames)]


def _frames(directory: str, may_read: Callable[[str], bool]) -> Iterator[tuple[int, str]]:
    with os.scandir(directory) as entries:
        for entry in entries:
            check_cancelled()
            if entry.name.lower().endswith(_SUFFIXES) and not entry.name.startswith("."):
                with suppress(FileNotFoundError):  # rotated away
                    found = entry.stat(follow_symlinks=False)
                    if stat.S_ISREG(found.st_mode) and found.st_size and may_read(entry.path):
                        yield found.st_mtime_ns, entry.path


def _read_settled(path: str) -> tuple[bytes, float]:
    """The content, and when it was written."""
    with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY), "rb") as file:
        before = os.fstat(file.fileno())
        if not stat.S_ISREG(before.st_mode) or os.readlink(f"/proc/self/fd/{file.fileno()}") != path:
            raise OSError("it has just been replaced")
        data = file.read(MAX_MEDIA_BYTES + 1)
        after = os.fstat(file.fileno())
    if (before.st_size, before.st_mtime_ns) != (after.st_size, after.st_mtime_ns):
        raise OSError("it is still being written")
    return data, after.st_mtime


def _age(written: float) -> str:
    seconds = max(0, time.time() - written)
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds // length:.0f} {unit}"
    return f"{seconds:.1f} s"
