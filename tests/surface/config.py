"""What people write in files and in the environment."""

import ast
import inspect
import re
from typing import Literal

from adapters.folders import runtimes
from adapters.plugins import entry_points
from agentd import places
from agentd.gate_settings import RepositorySettings
from agentd.settings import Settings
from ports.script import ScriptedReply
from tests.surface.facts import line
from tests.surface.shapes import shape


def config():
    yield from shape("operator", Settings, "input")
    yield from shape("repository", RepositorySettings, "input")
    yield from shape("script.replies[]", ScriptedReply, "input")
    for name, kind in runtime_keys().items():
        yield from shape(f"runtime.json {name}", kind, "input")
    for name in set(re.findall(r'"(AGENTD_\w+)"', inspect.getsource(places))):
        yield line(f"variable {name}", ["path"])


def plugins():
    for group, members in entry_points._KINDS.values():
        yield line(group, ["entry-point group"])
        yield from (line(f"{group} {member}", ["member"], required=True) for member in members)


def runtime_keys():
    """No table declares them: each is read where it is used, by `file.get` or `_choice`."""
    keys = {}
    for node in ast.walk(ast.parse(inspect.getsource(runtimes))):
        match node:
            case ast.Call(ast.Attribute(ast.Name("file"), "get"), [ast.Constant(name), kind, *_]):
                keys[name] = eval(ast.unparse(kind), vars(runtimes))
            case ast.Call(ast.Name("_choice"), [_, ast.Constant(name), ast.Name(choices)]):
                keys[name] = Literal[tuple(getattr(runtimes, choices))]
    return keys
