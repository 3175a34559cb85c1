"""The ten tools that every peer declares. The script calls only the first.

They are coroutines, which spares the frameworks a hop to a thread.
"""

from collections.abc import Awaitable, Callable
from pathlib import Path


async def read_file(path: str, offset: int = 1, limit: int = 2000) -> str:
    """Read lines of a text file."""
    lines = Path(path).read_text().splitlines()  # noqa: ASYNC240
    return "\n".join(f"{n}\t{line}" for n, line in enumerate(lines[offset - 1 :][:limit], offset))


async def write_file(path: str, content: str) -> str:
    """Create or replace a file."""
    raise NotImplementedError


async def edit_file(path: str, old_string: str, new_string: str, replace_all: bool = False) -> str:
    """Replace a piece of text in a file."""
    raise NotImplementedError


async def grep(pattern: str, path: str = ".", glob: str = "*") -> str:
    """Search files for a regular expression."""
    raise NotImplementedError


async def list_files(path: str = ".", glob: str = "*") -> str:
    """List the files under a directory."""
    raise NotImplementedError


async def bash(command: str, timeout: int = 120, background: bool = False) -> str:
    """Run a shell command."""
    raise NotImplementedError


async def read_job(job: str, wait: int = 0) -> str:
    """Read the output of a command in the background."""
    raise NotImplementedError


async def stop_job(job: str) -> str:
    """Stop a command in the background."""
    raise NotImplementedError


async def ask_user(question: str) -> str:
    """Put a question to the user."""
    raise NotImplementedError


async def web_fetch(url: str) -> str:
    """Fetch a page as text."""
    raise NotImplementedError


TOOLS: list[Callable[..., Awaitable[str]]] = [
    *(read_file, write_file, edit_file, grep, list_files),
    *(bash, read_job, stop_job, ask_user, web_fetch),
]
