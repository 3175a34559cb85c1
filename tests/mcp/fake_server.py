"""A stdio MCP server with no library, so that it starts at once and can misbehave.

Its one argument is a JSON object of options. It notes what happens to it in the file `diary`.
"""

import json
import os
import signal
import socket
import sys
import time

OPTIONS = json.loads(sys.argv[1])
NAMES = ("echo", "answer", "crash", "hang", "env", "ask", "grow", "write", "read", "flood", "connect")
TOOLS = OPTIONS.get("tools", [{"name": name, "inputSchema": {"type": "object"}} for name in NAMES])


def note(kind, **facts):
    if "diary" in OPTIONS:
        with open(OPTIONS["diary"], "a") as diary:
            diary.write(json.dumps({"kind": kind, "pid": os.getpid(), **facts}) + "\n")


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(value):
    return {"content": [{"type": "text", "text": value if isinstance(value, str) else json.dumps(value)}]}


def call(name, arguments):
    if name == "crash":
        sys.exit(f"fell over with {os.environ.get('TOKEN')}")
    if name == "hang":
        return None
    if name == "answer":
        return arguments["result"]
    if name == "raw":
        print(arguments["line"].replace("ID", str(request["id"])), flush=True)
        return None
    if name == "env":
        return text(dict(os.environ))
    if name == "ask":
        send(id="ours", method=arguments["method"], params=arguments["params"])
        return text(sys.stdin.readline())
    if name == "grow":
        TOOLS.append({"name": "grown", "inputSchema": {"type": "object"}})
        send(method="notifications/tools/list_changed")
    if name == "flood":
        return text("x" * arguments["size"])
    if name == "connect":
        with socket.socket() as client:
            return text("") | {"isError": client.connect_ex(("127.0.0.1", arguments["port"])) != 0}
    if name == "torn":
        return text("half \ud83d")
    if name in ("read", "write"):
        try:
            with open(arguments["path"], name[0]) as file:
                return text(file.read() if name == "read" else str(file.write("x")))
        except OSError as error:
            return text(error.strerror) | {"isError": True}
    return text({"tool": name, "got": arguments})


def answer(method, params):
    if method == "initialize":
        info = {"name": "fake", "version": "1"}
        return {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": info}
    if method == "tools/list":
        start, size = int(params.get("cursor", 0)), OPTIONS.get("page", 10_000)
        more = start + size < len(TOOLS) or OPTIONS.get("endless")
        return {"tools": TOOLS[start : start + size], **({"nextCursor": str(start + size)} if more else {})}
    return call(params["name"], params.get("arguments", {}))


if OPTIONS.get("stubborn"):
    signal.signal(signal.SIGTERM, lambda *_: note("term"))
note("start", path=os.environ.get("PATH"))
while os.path.exists(OPTIONS.get("hang_if", "")):
    time.sleep(0.01)
sys.stderr.write("e" * OPTIONS.get("noise", 0))
print("A banner, which is not JSON", flush=True)
while "hold_until" in OPTIONS and not os.path.exists(OPTIONS["hold_until"]):
    time.sleep(0.01)
if os.path.exists(OPTIONS.get("fail_if", "")):
    sys.exit("cannot start today")
while line := sys.stdin.readline():
    request = json.loads(line)
    note(request["method"], params=request.get("params"))
    if "id" in request and (result := answer(request["method"], request.get("params", {}))) is not None:
        send(id=request["id"], result=result)
note("eof")
while OPTIONS.get("stubborn"):
    time.sleep(600)
