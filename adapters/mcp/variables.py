"""`${VAR}` in a server's settings, and keeping the values out of what the server says."""

import json
import os
import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote

from ports.errors import UsageError
from ports.masks import Masker
from ports.mcp import McpServerSettings

_REFERENCE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?\}")
_PLACE = re.compile(r"(.*_)?(HOME|PATH|DIR|ROOT)|PWD|TMPDIR")
_SOUNDS_SECRET = re.compile(r"KEY|TOKEN|SECRET|PASS|AUTH|CRED|PWD|PAT\b", re.IGNORECASE)
_URL_PASSWORD = re.compile(r"://[^/:@]*:([^/]+)@")
# Replacing a shorter value, such as a region or a project's name, would garble ordinary text.
_SHORTEST_SECRET, _SHORTEST_UNDER_ANY_NAME = 6, 16


def variables_in(settings: McpServerSettings) -> list[str]:
    return sorted({found[1] for text in _texts(settings) for found in _REFERENCE.finditer(text)})


def expanded(settings: McpServerSettings, environ: Mapping[str, str]) -> McpServerSettings:
    """Raises UsageError."""

    def value_of(reference: re.Match[str]) -> str:
        name, default = reference.groups()
        if default is None and name not in environ:
            raise UsageError(f"the variable {name} is not set; set it, or write ${{{name}:-}}")
        return environ.get(name) or default or ""

    def expand(text: str) -> str:
        return _REFERENCE.sub(value_of, text)

    return settings.model_copy(
        update={
            "command": settings.command and os.path.expanduser(expand(settings.command)),
            "args": tuple(map(expand, settings.args)),
            "env": {name: expand(text) for name, text in settings.env.items()},
            "cwd": settings.cwd and os.path.expanduser(expand(settings.cwd)),
            "url": settings.url and expand(settings.url),
            "headers": {name: expand(text).strip() for name, text in settings.headers.items()},
        }
    )


class Secrets:
    def __init__(self, settings: McpServerSettings, environ: Mapping[str, str]) -> None:
        """`settings` are as written."""
        written = [text for name, text in settings.headers.items() if name.lower() == "authorization"]
        labels = {text.rpartition(" ")[2]: "[redacted]" for text in written if "${" not in text}
        for name in variables_in(settings):
            value = "" if _PLACE.fullmatch(name) else environ.get(name, "").strip()
            if _SOUNDS_SECRET.search(name) or len(value) >= _SHORTEST_UNDER_ANY_NAME:
                labels[value] = f"${{{name}}}"
            labels |= dict.fromkeys(_URL_PASSWORD.findall(value), "[redacted]")
        forms = {
            form: label
            for value, label in labels.items()
            if len(value) >= _SHORTEST_SECRET
            for form in (value, json.dumps(value)[1:-1], quote(value, safe="", errors="replace"))
        }
        self.longest = max(map(len, forms), default=0)
        self.hide = Masker(forms)

    def hide_in(self, value: Any) -> Any:
        """In every string of a JSON value."""
        if not self.longest:
            return value
        if isinstance(value, dict):
            return {self.hide(key): self.hide_in(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [self.hide_in(inner) for inner in value]
        return self.hide(value) if isinstance(value, str) else value


def _texts(settings: McpServerSettings) -> Iterator[str]:
    yield from filter(None, (settings.command, settings.cwd, settings.url))
    yield from (*settings.args, *settings.env.values(), *settings.headers.values())
