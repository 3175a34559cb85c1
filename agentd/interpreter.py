"""Settings for a process that runs the service and nothing else. An embedding program keeps its own."""

import atexit
import gc
import sys

# Against 700. Importing an SDK, or a thousand streams, would otherwise set off collection after collection.
_YOUNG_OBJECTS = 20_000
_OBJECTS_OF_A_START = 500_000  # nearly all of them stay, so looking through them would only delay the start


def tune(*, as_daemon: bool) -> None:
    gc.set_threshold(_YOUNG_OBJECTS, 20, 20)
    if not as_daemon:
        gc.set_threshold(_OBJECTS_OF_A_START)
        gc.callbacks.append(_settle_down)
    atexit.register(gc.freeze)  # or exiting would walk every object, twice
    if "rich" not in sys.modules:
        _import_structlog_without_rich()


def _settle_down(phase: str, _: object) -> None:
    if phase == "stop":
        gc.set_threshold(_YOUNG_OBJECTS)
        gc.callbacks.remove(_settle_down)


def _import_structlog_without_rich() -> None:
    """It loads rich if it can, for tracebacks that agentd never prints."""
    sys.modules["rich"] = None  # type: ignore[assignment]
    try:
        import structlog  # noqa: F401
    finally:
        del sys.modules["rich"]
