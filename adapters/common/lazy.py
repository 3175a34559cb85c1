"""Importing a heavy library when it is first needed."""

import importlib
import threading
from types import ModuleType

import anyio.to_thread

# The libraries share packages with circular imports, which two threads can catch half initialised.
_one_at_a_time = threading.Lock()


async def import_off_loop(name: str) -> ModuleType:
    """An SDK takes seconds to import. That must hold up neither the event loop nor a cancel."""
    return await anyio.to_thread.run_sync(_import, name, abandon_on_cancel=True)


def _import(name: str) -> ModuleType:
    with _one_at_a_time:
        return importlib.import_module(name)
