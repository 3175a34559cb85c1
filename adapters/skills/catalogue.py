"""Finding a turn's skills. This blocks."""

import os
from collections.abc import Iterable, Iterator

from msgspec import Struct, field

from adapters.common.paths import shown
from adapters.common.walk import walk_files
from adapters.skills.skill import Skill, read_skill
from adapters.skills.sources import Source, sources
from ports.agents import Agent
from ports.errors import UsageError
from ports.policy import Rules

MAX_SKILLS = 500
ALWAYS_BYTES = 64 << 10
_MAX_WARNINGS = 20


class Catalogue(Struct):
    always: dict[str, str] = field(default_factory=dict)  # bodies, by name
    on_demand: list[Skill] = field(default_factory=list)  # in order of precedence
    every: dict[str, Skill] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def scan(agent: Agent | None, rules: Rules, extra_folders: Iterable[str] = ()) -> Catalogue:
    found, room = Catalogue(), ALWAYS_BYTES
    warnings, names = found.warnings, set()
    for count, (path, source) in enumerate(_skill_files(sources(agent, rules, extra_folders), warnings)):
        if count == MAX_SKILLS:
            warnings.insert(
                0, f"{shown(path)} and the skills after it were left out: {MAX_SKILLS} is the most"
            )
            break
        try:
            skill, body = read_skill(path, source, warnings)
        except UsageError as error:
            warnings.append(f"A skill was left out: {error}")
            continue
        if skill.name in names:
            continue
        names.add(skill.name)
        if skill.always_load and (size := len(body.encode())) <= room:
            found.always[skill.name], found.every[skill.name], room = body, skill, room - size
        elif skill.always_load or skill.offered:
            found.every[skill.name] = skill
            found.on_demand.append(skill)
            if skill.always_load:
                problem = f"always-loaded skills hold {ALWAYS_BYTES:,} bytes at most"
                warnings.append(f"{shown(path)}: {problem}, so this one is loaded on demand")
    if len(warnings) > _MAX_WARNINGS:
        warnings[_MAX_WARNINGS:] = [f"Skills have {len(warnings) - _MAX_WARNINGS} more problems"]
    return found


def _skill_files(places: Iterable[Source], warnings: list[str]) -> Iterator[tuple[str, Source]]:
    walked = set()
    for source in places:
        try:
            real = source.resolve(source.top)
        except UsageError as error:
            warnings.append(f"Skills were left out: {error}")
            continue
        if real not in walked:  # .claude/skills is often a link to .agents/skills
            walked.add(real)
            paths = walk_files(source.top, skipped=(".git", ".venv", "node_modules"), warnings=warnings)
            yield from ((path, source) for path in paths if os.path.basename(path).lower() == "skill.md")
