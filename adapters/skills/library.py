"""Skills, as a part of the system prompt and as a toolbox."""

from collections.abc import Iterable, Sequence
from weakref import WeakKeyDictionary

from anyio import to_thread

from adapters.skills.catalogue import Catalogue, scan
from adapters.skills.tool import LoadSkill
from ports.prompt import Section
from ports.scene import Scene
from ports.tools import Tool


class Skills:
    def __init__(self, extra_folders: Iterable[str] = ()) -> None:
        """`extra_folders` are the operator's. It is iterated at each scan, in a worker thread."""
        self._extra_folders = extra_folders
        self._scanned: WeakKeyDictionary[Scene, Catalogue] = WeakKeyDictionary()

    async def sections(self, scene: Scene) -> Sequence[Section]:
        if not (bodies := (await self._catalogue(scene)).always):
            return ()
        skills = "".join(f'<SKILL name="{name}">\n{bodies[name]}\n</SKILL>\n' for name in sorted(bodies))
        return [Section("skills", f"<AUTOLOADED_SKILLS>\n{skills}</AUTOLOADED_SKILLS>")]

    async def tools_for(self, scene: Scene) -> Sequence[Tool]:
        if not scene.settings.use_tools:
            return ()
        found = await self._catalogue(scene)
        return [LoadSkill(found.on_demand, found.every)] if found.on_demand else ()

    async def _catalogue(self, scene: Scene) -> Catalogue:
        if scene not in self._scanned:
            found = await to_thread.run_sync(scan, scene.agent, scene.rules, self._extra_folders)
            if self._scanned.setdefault(scene, found) is found:
                scene.warnings.extend(found.warnings)
        return self._scanned[scene]
