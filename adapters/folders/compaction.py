"""COMPACT.md. A mistake in it costs a warning, and leaves agentd's own way in its place."""

import os
from typing import TypeVar

import msgspec

from adapters.common.front_matter import split_front_matter
from adapters.common.paths import shown
from adapters.folders.sources import Sources
from ports.agents import CompactionStyle
from ports.errors import UsageError

_T = TypeVar("_T")


def read_compaction(sources: Sources) -> tuple[CompactionStyle, list[str]]:
    default, path = CompactionStyle(), sources.path("COMPACT.md")
    if not os.path.lexists(path):
        return default, []
    try:
        matter = split_front_matter(sources.text("COMPACT.md"), path)
    except UsageError as error:
        return default, [str(error)]
    fields = {key.lower().replace("_", "-"): value for key, value in matter.fields.items()}
    warnings = list(matter.warnings)

    def setting(key: str, kind: type[_T], expected: str) -> _T | None:
        try:
            return None if fields.get(key) is None else msgspec.convert(fields[key], kind, strict=False)
        except msgspec.ValidationError:
            warnings.append(f"{shown(path)}: {key} must be {expected}, so it is ignored")
            return None

    percent = setting("compact-pct", float, "a number")
    if percent is not None and not 0 < percent <= 100:
        warnings.append(f"{shown(path)}: compact-pct must be over 0 and at most 100, so it is ignored")
        percent = None
    blank = fields.get("compaction-notice", "absent") is None
    notice = "" if blank else setting("compaction-notice", str, "text")
    style = CompactionStyle(
        instruction=matter.body.strip() or None,
        append_only=setting("append-only", bool, "true or false") is not False,
        percent=percent or default.percent,
        notice=notice and notice.strip(),
    )
    return style, warnings
