"""From `[sandbox] kind` to a sandbox."""

from pathlib import Path
from typing import Literal

from adapters.sandbox.automatic import Automatic
from adapters.sandbox.bubblewrap import Bubblewrap
from adapters.sandbox.landlock import Landlock
from adapters.sandbox.unconfined import Unconfined
from ports.sandbox import Sandbox


def choose_sandbox(kind: Literal["auto", "bubblewrap", "landlock", "off"], home: Path | None = None) -> Sandbox:
    """Does no I/O."""
    match kind:
        case "auto":
            return Automatic(Bubblewrap(), Landlock())
        case "bubblewrap":
            return Bubblewrap()
        case "landlock":
            return Landlock()
        case "off":
            return Unconfined()
