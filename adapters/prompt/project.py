"""The prompt port: the base prompt, then the project's AGENTS.md files."""

import codecs
import functools
import os
from importlib import resources
from pathlib import Path

from anyio import to_thread

from adapters.common.folders import down_to
from adapters.common.paths import is_within
from adapters.common.repository import read_regular
from ports.policy import Rules
from ports.prompt import Section
from ports.scene import Scene
from ports.values import well_formed

_FILE_BYTES = 64 << 10


class ProjectPrompter:
    async def sections(self, scene: Scene) -> list[Section]:
        return await to_thread.run_sync(_assemble, scene.rules)


def _assemble(rules: Rules) -> list[Section]:
    cwd = Path(rules.workspace.root)
    folders = down_to(cwd)
    sections = [Section("base", _base_prompt())]
    for folder in folders:
        path = folder / "AGENTS.md"
        target = os.path.realpath(path)
        # The checkout is untrusted: its AGENTS.md may be a link to a secret.
        if not is_within(target, str(folders[0])) or not rules.may_read(target):
            continue
        if text := _read(Path(target)):
            name = well_formed(os.path.relpath(path, cwd))
            sections.append(Section(name, f"# Project instructions, from {name}\n{text}"))
    return sections


@functools.cache
def _base_prompt() -> str:
    return resources.files("adapters.prompt").joinpath("base.md").read_text("utf-8").strip()


def _read(path: Path) -> str:
    data = read_regular(path, _FILE_BYTES + 1) or b""
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    text = data[:_FILE_BYTES].decode(encoding, errors="replace").replace("\r\n", "\n").strip()
    return text + "\n[The file goes on; read it for the rest.]" if len(data) > _FILE_BYTES else text
