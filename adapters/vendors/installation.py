"""Where a CLI is installed. This blocks."""

import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from adapters.common.text_files import read_regular
from adapters.vendors.cli import Cli
from ports.errors import UsageError
from ports.vendors import VendorSettings

_THROUGH_PATH = re.compile(rb"#!\s*/usr/bin/env\s+(?:-S\s+)?(\w[^\n]*)")


@dataclass(frozen=True, slots=True)
class Installation:
    argv: tuple[str, ...]
    needs: tuple[str, ...]  # real paths that must be in sight


def find_installation(cli: Cli, settings: VendorSettings, environ: Mapping[str, str]) -> Installation:
    """Raises UsageError."""
    wanted, key = os.path.expanduser(settings.binary or cli.program), f"vendors.{cli.name}.binary"
    if os.sep in wanted and not os.path.isabs(wanted):
        raise UsageError(f"{key} must be an absolute path or a name on PATH, not {wanted!r}")
    if not (program := _which(wanted, environ)):
        raise UsageError(
            f"{cli.name} needs the program {wanted}, which is missing: {cli.install}, or set {key}"
        )
    if not (shebang := _THROUGH_PATH.match(read_regular(Path(program), 256) or b"")):
        return Installation((program,), (_tree_of(program),))
    # Found now, since the PATH of a turn may lead into its workspace.
    name, *options = os.fsdecode(shebang[1]).split()
    if not (interpreter := _which(name, environ)):
        raise UsageError(f"{program} needs {name}, which is not on agentd's PATH")
    return Installation((interpreter, *options, program), (_tree_of(program), _tree_of(interpreter)))


def search_path(environ: Mapping[str, str]) -> str:
    return os.pathsep.join(filter(os.path.isabs, os.get_exec_path(environ)))


def _which(name: str, environ: Mapping[str, str]) -> str | None:
    found = shutil.which(name, path=search_path(environ))
    return os.path.realpath(found) if found else None


def _tree_of(program: str) -> str:
    packages, found, _ = program.partition("/node_modules/")
    if found:
        return packages + "/node_modules"
    folder = os.path.dirname(program)
    return folder if os.path.basename(folder) == "bin" else program
