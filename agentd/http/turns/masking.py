"""A command can print a secret that it was granted. The caller knows secrets only by name."""

import os
import re
from collections.abc import Callable, Iterable
from typing import Any

import structlog
from anyio import to_thread

from agentd.systemd.credentials import environment
from ports.bundle import Ports
from ports.errors import UsageError

log = structlog.get_logger()

_SHORTEST = 4  # a value such as "1" is in any text


class Mask:
    def __init__(self, values: Iterable[str] = ()) -> None:
        kept = sorted({value for value in values if len(value) >= _SHORTEST}, key=len, reverse=True)
        self._pattern = re.compile("|".join(map(re.escape, kept))) if kept else None

    def text(self, text: str) -> str:
        return self._pattern.sub("[secret]", text) if self._pattern else text

    def json(self, value: Any) -> Any:
        return with_strings(value, self.text) if self._pattern else value


def with_strings(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {change(key): with_strings(inner, change) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [with_strings(inner, change) for inner in value]
    return change(value) if isinstance(value, str) else value


async def mask_for(turn_id: str, ports: Ports, *, strict: bool) -> Mask:
    """Of the values that its granted secrets have now. If `strict`, one that cannot be read is an error."""
    settings = await ports.journal.settings_of(turn_id)
    names = settings.capabilities.secrets if settings.capabilities else ()
    values: list[str] = []
    try:
        # Only those that it was given, or a caller could test a guess at any of the daemon's variables.
        if given := {*settings.granted, *settings.bounds.profile.env}.intersection(names):
            variables = await to_thread.run_sync(environment)
            values += [source.get(name, "") for name in given for source in (variables, os.environ)]
        if names and (place := settings.bounds.agent):
            rules = await ports.policy.rules_for(settings.cwd, settings.mode, settings.bounds)
            own = (await ports.agents.load(place, rules)).env
            values += [own.get(name, "") for name in names]
    except UsageError as error:
        log.warning("cannot read an execution's secrets to mask them", turn_id=turn_id, reason=str(error))
        if strict:
            raise UsageError("its secrets cannot be masked; the daemon's log says why") from None
    return Mask(values)
