"""What a turn offers the model, and the errors that it can end with."""

import functools
import json
import os
import re
import tempfile
from pathlib import Path
from typing import get_args
from unittest import mock

import anyio

from adapters.a2a import tools as a2a
from adapters.common.arguments import Signature
from adapters.mcp import on_demand
from adapters.schedules.tool import ScheduleTool
from agentd.testing import ScriptedServer
from ports.model import ModelErrorKind
from tests.folders.support import put
from tests.support.embedded import Rig
from tests.support.scripts import KEY
from tests.surface.facts import line

REPOSITORY = Path(__file__).parents[2]
# The command makes these itself, from a lost daemon or from the socket's error.
_OF_THE_COMMAND = ("disconnected", "misconfigured", "storage", "usage")
# With these, a turn has the tools that not every turn has.
_WORKSPACE = {
    "WACKYPUB_ROOT": "",
    "ana/AGENTS.md": "Be Ana.",
    "ana/WACKYPUB_ALLOWED_AGENTS": "bo\n",
    "ana/skills/ship/SKILL.md": "Ship it.",
    "ana/tools/hello": "#!/bin/sh\n",
    "bo/AGENTS.md": "Be Bo.",
}


def errors():
    yield line("error.kind", map(json.dumps, error_kinds()), output=True)


def error_kinds():
    """No type lists them, since a stored result may have any."""
    kinds = {*get_args(ModelErrorKind), *_OF_THE_COMMAND}
    for file in (*(REPOSITORY / "states").rglob("*.py"), *(REPOSITORY / "agentd/service").rglob("*.py")):
        kinds.update(re.findall(r'\bFailure\(\s*"(\w+)"', file.read_text()))
    return kinds


def tools():
    for name, schema in tool_schemas().items():
        yield from _arguments(name, schema)


def _arguments(key, schema, *, required=False):
    yield line(
        key, map(json.dumps, schema["enum"]) if "enum" in schema else [schema["type"]], required=required
    )
    if "items" in schema:
        yield from _arguments(f"{key}[]", schema["items"])
    for name, inner in schema.get("properties", {}).items():
        yield from _arguments(f"{key}.{name}", inner, required=name in schema.get("required", ()))


@functools.cache
def tool_schemas():
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, PATH=os.environ["PATH"], HOME=folder, TEST_KEY=KEY, clear=True),
        ScriptedServer([], api_key=KEY) as server,
    ):
        rig = Rig(server, Path(folder).resolve())
        put(rig.cwd, _WORKSPACE)
        config, request = {"vision": {"watch": str(rig.cwd)}}, {"agent": "ana", "approver": "park"}
        anyio.run(functools.partial(rig.run, "Done.", config=config, request=request))
    # These are offered only with a grant or a server.
    specs = (*rig.stored("context.changed")[0].tools, ScheduleTool.spec, on_demand.CallTool.spec)
    typed = {
        on_demand.SEARCH_TOOL: on_demand.Query,
        a2a.QUERY: a2a.QueryArguments,
        a2a.SEND: a2a.SendArguments,
    }
    return {spec.name: spec.parameters for spec in specs} | {
        name: Signature(kind).schema() for name, kind in typed.items()
    }
