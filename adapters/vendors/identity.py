"""AW_AGENTS.md: who the agent is, as a host that wraps CLIs writes it down."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass

from adapters.common.text_files import read_text
from ports.errors import UsageError

_USUAL_PATH = "/session/AW_AGENTS.md"
_MOST_BYTES = 1 << 20
_FENCED = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$(.*)", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Identity:
    id: str = ""
    name: str = ""
    team: str = ""  # its members delegate to one another, and not to the CLI's subagents
    body: str = ""

    @property
    def slug(self) -> str:
        return re.sub(r"[^a-z0-9_]+", "-", self.id.lower()).strip("-")[:64] or "agentd"


def load_identity(configured: str | None, environ: Mapping[str, str]) -> Identity:
    """Blocks. Raises UsageError, unless the file is merely absent from where a host would put it."""
    path = os.path.expanduser(configured or environ.get("AW_AGENTS_PATH") or _USUAL_PATH)
    try:
        return parse_identity(read_text(path, _MOST_BYTES))
    except FileNotFoundError:
        if configured:
            raise UsageError(f"the identity file {path} does not exist") from None
        return Identity()


def parse_identity(text: str) -> Identity:
    """The front matter is not YAML: each line splits at its first colon."""
    if not (fenced := _FENCED.fullmatch(text)):
        return Identity(body=text.strip())
    pairs = (line.partition(":") for line in fenced[1].split("\n"))
    fields = {key.strip(): _unquoted(value.strip()) for key, _, value in pairs}
    agent_id, name, team = (fields.get(key, "") for key in ("agent_id", "agent_name", "team"))
    return Identity(agent_id, name, team, fenced[2].strip())


def _unquoted(value: str) -> str:
    return value[1:-1] if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'" else value
