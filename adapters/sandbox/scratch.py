"""Removing a command's temporary directory when its keeper could not."""

import os
import stat

import anyio

from adapters.common.process import Launch, run_process
from adapters.sandbox.launcher.keeper import REMOVE_TREE

_CLEANING_SECONDS = 10


async def remove_scratch(path: str) -> None:
    try:
        found = os.lstat(path)
    except OSError:
        return
    if stat.S_ISDIR(found.st_mode) and found.st_uid == os.geteuid():  # anyone can take a name in /tmp
        with anyio.CancelScope(shield=True):
            await run_process(Launch((*REMOVE_TREE, path), {}), _CLEANING_SECONDS, lambda _: None)
