"""Laying a bundle's skills and commands out as a folder of skills. This blocks."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from adapters.common.front_matter import split_front_matter
from adapters.common.paths import display
from adapters.common.text_files import decode_text, read_bytes
from adapters.common.walk import walk_files
from adapters.plugins.bundles.manifest import BundleManifest
from ports.errors import UsageError

_MOST_SKILLS = 200
_FILE_BYTES = 250 << 10
_ARGUMENTS = re.compile(r"\$ARGUMENTS|(?<!\w)\$[1-9]\b")
_ARGUMENTS_NOTE = "[$ARGUMENTS, $1 and the like stand for the details of the user's request.]\n\n"
_INLINE_COMMAND_NOTE = "[A !`command` has not been run. Run it if you need its output.]\n\n"


def lay_out(bundle: str, manifest: BundleManifest, target: Path) -> tuple[list[str], list[str]]:
    """Returns the names of the skills, and what was left out. Raises UsageError and OSError."""
    names: list[str] = []
    ignored: list[str] = []
    target.mkdir()
    for path, default, files in (*_skills(manifest), *_commands(manifest)):
        source = display(str(path), str(manifest.root))
        try:
            name, text = _rewritten(bundle, path, source, default)
            if name in names or len(names) == _MOST_SKILLS:
                raise UsageError(f"{source}: {name} is taken, or comes after {_MOST_SKILLS} other skills")
        except UsageError as error:
            ignored.append(str(error))
            continue
        names.append(name)
        (folder := target / name).mkdir()
        (folder / "SKILL.md").write_text(text, encoding="utf-8")
        for file in files:
            (copy := folder / file.relative_to(path.parent)).parent.mkdir(parents=True, exist_ok=True)
            os.link(os.path.realpath(file), copy)
    return names, ignored


def _skills(manifest: BundleManifest) -> Iterator[tuple[Path, str, list[Path]]]:
    """Each with the files for which it is the nearest SKILL.md."""
    files = {Path(path) for top in manifest.paths("skills", "skills") for path in walk_files(str(top))}
    skills = {path.parent: path for path in sorted(files) if path.name.lower() == "skill.md"}
    beside: dict[Path, list[Path]] = {folder: [] for folder in skills}
    for file in files:
        owner = next((folder for folder in file.parents if folder in skills), None)
        if owner and file.name.lower() != "skill.md":
            beside[owner].append(file)
    return ((path, folder.name, beside[folder]) for folder, path in skills.items())


def _commands(manifest: BundleManifest) -> Iterator[tuple[Path, str, list[Path]]]:
    found: dict[Path, Path] = {}
    for top in manifest.paths("commands", "commands"):
        for path in map(Path, walk_files(str(top))) if top.is_dir() else [top]:
            if path.suffix.lower() == ".md":
                found.setdefault(path, path.relative_to(top if top.is_dir() else top.parent))
    return ((path, ":".join(name.with_suffix("").parts), []) for path, name in found.items())


def _rewritten(bundle: str, path: Path, source: str, default: str) -> tuple[str, str]:
    """Only two keys carry over, so an untrusted bundle cannot put itself in the system prompt."""
    matter = split_front_matter(decode_text(read_bytes(str(path), _FILE_BYTES), source), source)
    given = matter.fields.get("name")
    own = given if isinstance(given, str) and given.strip() else default
    name = re.sub(r"[^\w.:-]+", "-", f"{bundle}:{own.strip().removeprefix(f'{bundle}:')}", flags=re.ASCII)
    body = matter.body.strip()
    description = str(matter.fields.get("description") or body.partition("\n")[0].lstrip("# "))
    if not (body or description):
        raise UsageError(f"{source}: the file is empty")
    hidden = str(matter.fields.get("disable-model-invocation")).lower() in ("true", "yes", "on", "1")
    if hidden:
        raise UsageError(f"{source}: its author keeps it from models")
    description = "".join(filter(str.isprintable, " ".join(description.split())[:1024]))
    fields = json.dumps({"name": name[:100], "description": description}, ensure_ascii=False)
    notes = (_ARGUMENTS_NOTE if _ARGUMENTS.search(body) else "") + (
        _INLINE_COMMAND_NOTE if "!`" in body else ""
    )
    return name[:100], f"---\n{fields}\n---\n{notes}{body}\n"
