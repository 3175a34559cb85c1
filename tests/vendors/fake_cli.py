"""Stands in for Claude Code or Gemini CLI. Each start plays the next list of acts in $FAKE_PLAN."""

import json
import os
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.request
from pathlib import Path

HOME = Path(os.environ["HOME"])
ARGS = sys.argv[1:]
IS_CLAUDE = "--print" in ARGS


def after(flag):
    return ARGS[ARGS.index(flag) + 1] if flag in ARGS else None


def emit(**frame):
    print(json.dumps(frame), flush=True)


def note(**entry):
    with (HOME / "log").open("a") as log:
        print(json.dumps(entry), file=log)


def hear():
    if not IS_CLAUDE:
        return sys.stdin.read()
    frame = json.loads(sys.stdin.readline())
    emit(**frame, isReplay=True)
    return frame["message"]["content"]


def config(flag):
    return json.loads(Path(after(flag) or HOME / ".gemini/settings.json").read_text())


def post(method, params, secret=None):
    server = config("--mcp-config")["mcpServers"]["agentd"]
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()
    headers = {"Authorization": secret} if secret else server["headers"]
    try:
        with urllib.request.urlopen(
            urllib.request.Request(server.get("url") or server["httpUrl"], body, headers)
        ) as response:
            return json.loads(response.read().decode().strip().removeprefix("data: "))
    except urllib.error.HTTPError as error:
        return error.code


def hook(tool, arguments):
    command = config("--settings")["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
    payload = json.dumps({"tool_name": tool, "tool_input": arguments, "cwd": os.getcwd()})
    ran = subprocess.run(command, shell=True, input=payload, text=True, capture_output=True)
    note(hook=ran.returncode, reason=ran.stderr)
    if ran.returncode:
        emit(type="system", subtype="permission_denied", tool_name=tool, tool_use_id=payload)


def say(text):
    if IS_CLAUDE:
        emit(type="assistant", message={"content": [{"type": "text", "text": text}]})
    else:
        emit(type="message", role="assistant", content=text)


def end(text, **more):
    usage = {"input_tokens": 100, "output_tokens": 10}
    say(text)
    if IS_CLAUDE:
        emit(**{"type": "result", "subtype": "success", "result": text, "usage": usage, **more})
    else:
        emit(type="result", status="success", stats=usage)


def play(act):
    match act:
        case ["call", name, arguments]:
            note(result=post("tools/call", {"name": name, "arguments": arguments})["result"])
        case ["post", *request]:
            note(response=post(*request))
        case ["hook", tool, arguments]:
            hook(tool, arguments)
        case ["hear"]:
            note(heard=hear())
        case ["say", text]:
            say(text)
        case ["end", text, *more]:
            end(text, **(more[0] if more else {}))
        case ["init"]:
            session = after("--resume") or f"vendor-{os.getpid()}"
            emit(type="system" if IS_CLAUDE else "init", subtype="init", session_id=session)
        case ["late", slow]:
            threading.Timer(1, play, [slow]).start()
        case ["frame", frame]:
            emit(**frame)
        case ["shell", command]:
            ran = subprocess.run(command, shell=True, text=True, capture_output=True)
            note(shell=ran.stdout, code=ran.returncode)
        case ["print", text]:
            print(os.path.expandvars(text), flush=True)
        case ["tty"]:
            note(tty=sys.stdout.isatty())
        case ["die", complaint]:
            sys.exit(os.path.expandvars(complaint))
        case ["hang"]:
            note(child=subprocess.Popen(["sleep", "600"], start_new_session=True).pid)
            time.sleep(600)


starts = (HOME / "log").read_text().count('{"start"') if (HOME / "log").exists() else 0
system = Path(after("--append-system-prompt-file") or os.environ["GEMINI_SYSTEM_MD"]).read_text()
note(start=os.getpid(), args=ARGS, prompt=hear(), system=system, env=dict(os.environ), cwd=os.getcwd())
plan = json.loads(os.environ["FAKE_PLAN"])
for each in plan[min(starts, len(plan) - 1)]:
    play(each)
