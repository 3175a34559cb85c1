"""A repeat of a `--turn-id` must send what the first try sent, whatever has become of the issues since."""

import hashlib
import json
import time
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from agentd import places
from agentd.cli import terminal
from agentd.cli.link import open_link
from agentd.client import RpcError, _patience
from agentd.client._wire import Json
from ports.files import write_durably

_KEPT_FOR = 90 * 86400  # seconds


class Snapshot:
    def __init__(self, params: Json, arguments: Namespace) -> None:
        self._turn_id, self._arguments = params["turn_id"], arguments
        request = json.dumps([params[name] for name in ("turn_id", "cwd", "prompt")])
        self._path = Path(places.home(), "issues", hashlib.sha256(request.encode()).hexdigest())

    def recall(self) -> list[Json] | None:
        try:
            attachments = json.loads(self._path.read_bytes())
        except (OSError, ValueError):
            return None
        return attachments if isinstance(attachments, list) and self._was_accepted() else None

    def keep(self, attachments: list[Json]) -> None:
        """Synced before the turn is, so that no turn is without its snapshot."""
        folder = self._path.parent
        try:
            for each in (folder.parent, folder):
                each.mkdir(0o700, parents=True, exist_ok=True)
            write_durably(self._path, json.dumps(attachments).encode())
            _remove_old(folder)
        except OSError as error:
            terminal.progress(
                f"agentd: cannot write to {folder}: {error.strerror}. "
                f"If an issue changes, use `agentd wait {self._turn_id}` to pick this turn up"
            )

    def _was_accepted(self) -> bool:
        """After a try that was refused, the issues are read afresh."""
        standalone = getattr(self._arguments, "standalone", False)
        reconnect = getattr(self._arguments, "reconnect", _patience.DEFAULT)
        with open_link(standalone=standalone, reconnect=reconnect) as link:
            try:
                link.call("turn/get", turn_id=self._turn_id)
            except RpcError as error:
                return error.kind != "not_found"
        return True


def _remove_old(folder: Path) -> None:
    for file in folder.iterdir():
        with suppress(OSError):
            if file.stat().st_mtime < time.time() - _KEPT_FOR:
                file.unlink()
