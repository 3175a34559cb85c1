"""Keeps a plug-in's `sys.exit()`, or that of a library such as argparse, from ending the daemon."""

import inspect
from collections.abc import Awaitable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from ports.values import well_formed


class PluginExited(Exception):
    """The loop treats it as any other bug, so a guard that exits allows nothing."""


class ExitProof:
    def __init__(self, inner: Any, source: str) -> None:
        self._inner, self._source = inner, source
        if hasattr(inner, "preview"):  # a check for a protocol does not ask __getattr__
            self.preview = partial(self._call, inner.preview)

    def __getattr__(self, name: str) -> Any:
        with self._caught():
            value = getattr(self._inner, name)
        return partial(self._call, value) if callable(value) else value

    def _call(self, method: Any, /, *arguments: Any, **options: Any) -> Any:
        with self._caught():
            result = method(*arguments, **options)
        return self._awaited(result) if inspect.isawaitable(result) else result

    async def _awaited(self, result: Awaitable[Any]) -> Any:
        with self._caught():
            return await result

    @contextmanager
    def _caught(self) -> Iterator[None]:
        try:
            yield
        except (SystemExit, BaseExceptionGroup) as error:
            if isinstance(error, BaseExceptionGroup) and error.subgroup(SystemExit) is None:
                raise
            raise PluginExited(well_formed(f"{self._source} tried to exit: {error!r:.500}")) from error
