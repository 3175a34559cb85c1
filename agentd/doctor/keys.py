"""Whether each configured model has its key. Only the names of variables are ever shown."""

import os
import re
from collections.abc import Mapping

from agentd.container.doctor import key_variable
from agentd.doctor.finding import Finding
from agentd.settings import Settings

_PLAIN_NAME = re.compile(r"[A-Z_][A-Z0-9_]*")


def check_key(settings: Settings, provider: str, environ: Mapping[str, str], *, served: bool) -> Finding:
    """`served` says that a daemon answers."""
    variable = key_variable(settings, provider, environ)
    if variable is None:
        return Finding("keys", "ok", f"{provider}: no key is configured")
    if key := environ.get(variable, "").strip():
        if not (key.isascii() and key.isprintable()):
            detail = f"{provider}: {variable} holds a line break, or another character that no key has"
            finding = Finding("keys", "fail", detail, "Set it to the key alone.")
            return finding.excused("The daemon has keys of its own.") if served else finding
        source = "set" if environ[variable] == os.environ.get(variable) else "a systemd credential"
        return Finding("keys", "ok", f"{provider}: {variable} is {source}")
    # Anything but a usual name may be the key itself, pasted into the config.
    name = variable if _PLAIN_NAME.fullmatch(variable) else "the variable that its api_key_env names"
    detail = f"{provider}: {name} is {'blank' if variable in environ else 'not set'}"
    if served:
        return Finding(
            "keys", "skipped", f"{detail} here. Turns use the daemon's keys, which it does not show"
        )
    return Finding("keys", "fail", detail, f"Export {name}. For a service, use LoadCredential.")
