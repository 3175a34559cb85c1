"""Messages that the SDK cannot parse. Dropping one would leave its request waiting."""

import json
import re
from contextlib import suppress

from mcp_types import PARSE_ERROR, ErrorData, JSONRPCError, JSONRPCMessage, jsonrpc_message_adapter

from ports.values import well_formed

_DEEPEST = 100  # more than a listed schema may have, and less than the SDK parses
_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[][{}]')
_TORN_ANSWER = re.compile(
    rb'\s*\{\s*(?:"jsonrpc"\s*:\s*"2\.0"\s*,\s*)?"id"\s*:\s*(\d{1,18})\s*,\s*"(?:result|error)"'
)


def parsed(line: bytes) -> JSONRPCMessage | None:
    """None if it is no message. An answer that cannot be read becomes an error with its id."""
    if not line.lstrip().startswith(b"{"):
        return None
    with suppress(ValueError):
        return jsonrpc_message_adapter.validate_json(line, by_name=False)
    shallow = pruned(line)
    try:
        message = json.loads(shallow.decode(errors="replace"), strict=False)
    except ValueError:
        return _unreadable(int(torn[1])) if (torn := _TORN_ANSWER.match(line)) else None
    if shallow == line or (isinstance(message.get("result"), dict) and "tools" in message["result"]):
        with suppress(ValueError):  # servers cut text in the middle of a character
            mended = well_formed(json.dumps(message, ensure_ascii=False))
            return jsonrpc_message_adapter.validate_json(mended, by_name=False)
    is_answer = "method" not in message and ("jsonrpc" in message or "result" in message)
    return _unreadable(message["id"]) if is_answer and type(message.get("id")) in (int, str) else None


def pruned(text: bytes) -> bytes:
    """JSON with its deepest parts emptied. In a list of tools, that costs only the tool that has them."""
    kept, start, depth = [], 0, 0
    for token in _TOKEN.finditer(text):
        if token[0] in (b"{", b"["):
            if (depth := depth + 1) == _DEEPEST:
                kept.append(text[start : token.end()])
                start = len(text)
        elif token[0] in (b"}", b"]") and (depth := depth - 1) == _DEEPEST - 1:
            start = token.start()
    return b"".join((*kept, text[start:]))


def _unreadable(request: int | str) -> JSONRPCError:
    error = ErrorData(code=PARSE_ERROR, message="its answer does not follow the protocol")
    return JSONRPCError(jsonrpc="2.0", id=request, error=error)
