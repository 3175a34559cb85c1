"""Keys from systemd's `LoadCredential=`, which stay out of the process's environment."""

import os

from ports.errors import UsageError

_LARGEST = 1 << 20  # bytes; systemd's own limit


def environment() -> dict[str, str]:
    """`os.environ`, with each file of $CREDENTIALS_DIRECTORY in place of the variable of its name. Blocks."""
    folder = os.environ.get("CREDENTIALS_DIRECTORY")
    return {**os.environ, **(_credentials(folder) if folder else {})}


def _credentials(folder: str) -> dict[str, str]:
    try:
        with os.scandir(folder) as entries:
            texts = {entry.name: _text(entry.path) for entry in entries if entry.is_file()}
    except FileNotFoundError:  # systemd names the folder even when it had nothing to put there
        return {}
    except OSError as error:
        raise UsageError(
            f"cannot read the credential {error.filename}: {error.strerror}; "
            "make it readable, or unset CREDENTIALS_DIRECTORY"
        ) from None
    return {name: text for name, text in texts.items() if text}


def _text(path: str) -> str | None:
    """None for what no variable could hold, such as a binary certificate meant for something else."""
    with open(path, "rb") as file:
        content = file.read(_LARGEST + 1)
    if len(content) > _LARGEST or b"\0" in content:
        return None
    try:
        return content.decode("utf-8-sig").rstrip("\r\n")
    except UnicodeDecodeError:
        return None
