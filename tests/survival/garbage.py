"""Lines for the socket: noise, any JSON, and requests that are valid or one slip away from it.

Generated text has no slash. So the only absolute paths, URLs and models are those that are listed here.
"""

import json

from hypothesis import strategies as st
from msgspec import inspect as types

from agentd.rpc.protocol import METHODS
from tests.support.scripts import MODELS

SESSION, TURN = "known-session", "known-turn"

_AWKWARD = ["", " ", "\0", "a\0b", "\n", "\ud800", "\u2028", "%s{0}", "'; --", "é" * 300, "x" * 5000]
texts = st.text(st.characters(exclude_characters="/"), max_size=12) | st.sampled_from(_AWKWARD)
numbers = st.integers() | st.floats() | st.sampled_from([-1, 0, 2**53, 2**63, 2**64, 10**400, 1e308, 5e-324])
values = st.recursive(
    st.none() | st.booleans() | numbers | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)
noise = st.one_of(
    st.binary(max_size=60),
    values.map(lambda value: json.dumps(value).encode()),
    st.builds(
        lambda opening, depth, closed: opening[0] * depth + b"0" + opening[1] * depth * closed,
        st.sampled_from([(b"[", b"]"), (b'{"a":', b"}")]),
        st.sampled_from([99, 101, 3000]),
        st.booleans(),
    ),
)


class Requests:
    def __init__(self, folder, approval_id):
        odd_paths = texts.filter(lambda text: text != "..").map(lambda text: f"{folder}/{text}")
        self._paths = st.sampled_from([str(folder)] * 3) | odd_paths
        names = st.sampled_from(["path", "command", "pattern", "glob", "content", "timeout", "offset"])
        keywords = st.sampled_from(["type", "properties", "required", "items", "enum", "pattern", "$ref"])
        self._usual = {
            "cwd": st.just(str(folder)),
            "directory": st.just(str(folder)),
            "prompt": st.just("Go.") | texts,
            "session_id": st.sampled_from([SESSION, "another"]),
            "cursor": st.just(SESSION),
            "turn_id": st.sampled_from([TURN, "another"]),
            "approval_id": st.just(approval_id),
            "model": st.sampled_from(list(MODELS.values())),
            "mode": st.sampled_from(["auto", "standard", "readonly", "plan"]),
            "approver": st.sampled_from(["park", "block", "prompt"]),
            "tool": st.sampled_from(["bash", "read_file", "write_file", "grep", "list_files"]),
            "arguments": st.dictionaries(names, texts | values, max_size=2),
            "schema": st.dictionaries(keywords, st.just("object") | values, max_size=2),
            "assume": st.dictionaries(st.sampled_from(["AGENTD_LIMITS", "AGENTD_MODEL"]), texts, max_size=1),
        }

    def line(self, draw, method):
        signature = types.type_info(METHODS[method].params)
        params = draw(self._of(signature))
        request = {"jsonrpc": "2.0", "id": draw(st.integers(0, 99)), "method": method, "params": params}
        slip = draw(
            st.sampled_from(["none", "none", "value", "value", "value", "gap", "envelope", "cut", "bare"])
        )
        if slip == "value":
            name = draw(st.sampled_from([*(field.name for field in signature.fields), "unknown"]))
            params[name] = draw(self._paths if name in ("cwd", "directory") else texts | values)
        elif slip == "gap":
            part = draw(st.sampled_from([request, params or request]))
            del part[draw(st.sampled_from(list(part)))]
        elif slip == "envelope":
            request[draw(st.sampled_from(list(request)))] = draw(values)
        line = json.dumps(params if slip == "bare" else request).encode()
        return line[: draw(st.integers(1, len(line) - 1))] if slip == "cut" else line

    def _of(self, kind):
        match kind:
            case types.StructType(fields=fields):
                made = {
                    f.name: self._usual[f.name] if f.name in self._usual else self._of(f.type) for f in fields
                }
                required = {field.name: made.pop(field.name) for field in fields if field.required}
                few = st.lists(st.sampled_from(list(made)), max_size=3) if made else st.just([])
                return few.flatmap(
                    lambda names: st.fixed_dictionaries(required | {n: made[n] for n in names})
                )
            case types.UnionType(types=kinds):
                return st.one_of([self._of(each) for each in kinds])
            case types.LiteralType(values=choices):
                return st.sampled_from(choices)
            case types.DictType(value_type=inner):
                return st.dictionaries(texts, self._of(inner), max_size=2)
            case types.CollectionType(item_type=inner):
                return st.lists(self._of(inner), max_size=2)
            case types.IntType() | types.FloatType():
                return st.integers(1, 9) | numbers
            case types.StrType():
                return texts
            case types.BoolType():
                return st.booleans()
            case types.NoneType():
                return st.none()
        return values
