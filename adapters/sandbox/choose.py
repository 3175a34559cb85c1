"""From the `[sandbox]` settings to a sandbox."""

from typing import Literal

from adapters.sandbox.bubblewrap import Bubblewrap
from adapters.sandbox.unconfined import Unconfined
from ports.sandbox import Sandbox


def choose_sandbox(kind: Literal["auto", "bubblewrap", "landlock", "off"]) -> Sandbox:
    """Does no I/O. Where bubblewrap does not work, `auto` refuses commands: it never means `off`."""
    return Unconfined() if kind == "off" else Bubblewrap()
