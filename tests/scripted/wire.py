"""Plain HTTP, and one valid request in each dialect for tests to break."""

import copy
import http.client
import json
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNgYGD4DwABBAEAHnOcQAAAAABJRU5ErkJggg=="
CALLS = [{"name": "bash", "arguments": {"command": "ls"}}, {"name": "bash", "arguments": {"command": "pwd"}}]
WORKING = {"reasoning": "Two commands will do.", "text": "Looking.", "calls": CALLS}
USER = {"role": "user", "content": "Hi"}
GONE = object()

OPENINGS = {
    "openai-chat": {
        "model": "m",
        "messages": [USER],
        "tools": [{"type": "function", "function": {"name": "bash", "parameters": SCHEMA}}],
    },
    "openai-responses": {
        "model": "m",
        "input": [USER],
        "tools": [{"type": "function", "name": "bash", "parameters": SCHEMA}],
        "store": False,
        "include": ["reasoning.encrypted_content"],
    },
    "anthropic": {
        "model": "m",
        "max_tokens": 2048,
        "system": "Be brief",
        "messages": [USER],
        "tools": [{"name": "bash", "input_schema": SCHEMA}],
    },
    "gemini": {
        "contents": [{"role": "user", "parts": [{"text": "Hi"}]}],
        "tools": [{"functionDeclarations": [{"name": "bash", "parametersJsonSchema": SCHEMA}]}],
    },
}


@contextmanager
def opened(server, api, body=None, *, stream=False, model="m", headers=None):
    body = OPENINGS[api] if body is None else body
    gemini_method = "streamGenerateContent?alt=sse" if stream else "generateContent"
    path = {
        "openai-chat": "/v1/chat/completions",
        "openai-responses": "/v1/responses",
        "anthropic": "/v1/messages",
        "gemini": f"/v1beta/models/{model}:{gemini_method}",
    }[api]
    if stream and api != "gemini":
        body = {**body, "stream": True}
    headers = {"anthropic-version": "2023-06-01", **(headers or {})}
    with closing(http.client.HTTPConnection(urlsplit(server.url).netloc, timeout=30)) as connection:
        connection.request(
            "POST", path, body if isinstance(body, bytes) else json.dumps(body).encode(), headers
        )
        with connection.getresponse() as response:
            yield response


def post(server, api, body=None, **options):
    with opened(server, api, body, **options) as response:
        return response.status, json.loads(response.read())


def streamed(server, api, body=None):
    with opened(server, api, body, stream=True) as response:
        return response.read()


def payloads(stream):
    return [json.loads(line[6:]) for line in stream.splitlines() if line.startswith(b"data: {")]


def second_step(server, api, opening=None):
    """The valid request that follows the reply WORKING, which the server must play next."""
    body = copy.deepcopy(opening or OPENINGS[api])
    status, reply = post(server, api, body)
    assert status == 200, reply
    if api == "openai-chat":
        message = reply["choices"][0]["message"]
        results = [{"role": "tool", "tool_call_id": c["id"], "content": "ok"} for c in message["tool_calls"]]
        body["messages"] += [message, *results]
    elif api == "openai-responses":
        ids = [item["call_id"] for item in reply["output"] if "call_id" in item]
        results = [{"type": "function_call_output", "call_id": each, "output": "ok"} for each in ids]
        body["input"] += reply["output"] + results
    elif api == "anthropic":
        ids = [block["id"] for block in reply["content"] if "id" in block]
        results = [{"type": "tool_result", "tool_use_id": each, "content": "ok"} for each in ids]
        body["messages"] += [{"role": "assistant", "content": reply["content"]}, {**USER, "content": results}]
    else:
        results = [{"functionResponse": {"name": "bash", "response": {"output": "ok"}}} for _ in CALLS]
        body["contents"] += [reply["candidates"][0]["content"], {"role": "user", "parts": results}]
    return body


def edited(body, edits):
    """A copy with values set at dotted paths. `2+` inserts before item 2; GONE deletes; a function maps."""
    body = json.loads(json.dumps(body))
    for path, value in edits.items():
        *steps, last = (int(step) if step.isdigit() else step for step in path.split("."))
        holder = body
        for step in steps:
            holder = holder[step]
        if value is GONE:
            del holder[last]
        elif callable(value):
            holder[last] = value(holder[last])
        elif str(last).endswith("+"):
            holder.insert(int(last[:-1]), copy.deepcopy(value))
        else:
            holder[last] = copy.deepcopy(value)
    return body


def assert_rule(serve, api, good, broken, complaint, *, flavor="openai", status=400, headers=None):
    """The second step passes with the edits `good`, and is refused once `broken` is applied as well."""
    server = serve([WORKING, "Done."], flavor=flavor)
    body = edited(second_step(server, api), good)
    refused, error = post(server, api, edited(body, broken), headers=headers)
    assert refused == status, error
    [violation] = server.violations
    assert complaint in violation
    assert json.dumps(violation.removeprefix(f"{api}: ")) in json.dumps(error)
    accepted, reply = post(server, api, body, headers=headers)
    assert accepted == 200, reply
    assert "Done." in json.dumps(reply)


def cases(table):
    return {"argnames": ("good", "broken", "complaint"), "argvalues": table.values(), "ids": list(table)}
