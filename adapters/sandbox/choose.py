"""From `[sandbox] kind` to a sandbox."""

from pathlib import Path
from typing import Literal

from adapters.sandbox.automatic import Automatic
from adapters.sandbox.bubblewrap import Bubblewrap
from adapters.sandbox.landlock import Landlock
from adapters.sandbox.unconfined import Unconfined
from ports.sandbox import Sandbox


def choose_sandbox(
    kind: Literal["auto", "bubblewrap", "landlock", "off"], home: Path | None = None
) -> Sandbox:
    """Does no I/O. With a `home`, running commands are recorded there for `reap_leftovers`."""
    match kind:
        case "auto":
            return Automatic(Bubblewrap(home=home), Landlock(home=home))
        case "bubblewrap":
            return Bubblewrap(home=home)
        case "landlock":
            return Landlock(home=home)
        case "off":
            return Unconfined(home)
