"""Settings for a process that runs the service and nothing else. An embedding program keeps its own."""

import atexit
import gc
import sys

# Against 700. Importing an SDK, or a thousand streams, would otherwise set off collection after collection.
_YOUNG_OBJECTS = 20_000


def tune() -> None:
    gc.set_threshold(_YOUNG_OBJECTS, 20, 20)
    atexit.register(gc.freeze)  # or exiting would walk every object, twice
    if "rich" not in sys.modules:
        _import_structlog_without_rich()


def _import_structlog_without_rich() -> None:
    """It loads rich if it can, for tracebacks that agentd never prints."""
    sys.modules["rich"] = None  # type: ignore[assignment]
    try:
        import structlog  # noqa: F401
    finally:
        del sys.modules["rich"]
