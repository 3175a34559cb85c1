import base64
import io
import json

import pytest
from PIL import Image

from adapters.mcp.variables import Secrets
from ports.mcp import McpServerSettings
from tests.mcp.support import DONE, nested, offered, on_demand, results, texts, tool, use, warnings
from tests.support.scripts import APIS, MODELS, calls
from tests.support.waiting import eventually

PARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
SECRET = 'tok"en-0123456789'


def encoded(data):
    return base64.b64encode(data).decode()


def answer(*content, **more):
    return use("answer", result={"content": list(content), **more})


def text(value):
    return {"type": "text", "text": value}


async def test_a_call_reaches_the_server_with_its_trace(rig, fake):
    script = use("echo", a=[1, None], b=None), DONE
    await rig.run(*script, config=fake.config(), request={"traceparent": PARENT})
    assert json.loads(texts(rig.events)[0]) == {"tool": "echo", "got": {"a": [1, None], "b": None}}
    assert fake.noted("tools/call")[0]["params"]["_meta"] == {"traceparent": PARENT}
    assert warnings(rig.events) == ""


async def test_each_kind_of_result(rig, fake):
    picture = io.BytesIO()
    Image.new("RGB", (4000, 10), "red").save(picture, "PNG")
    header, rest = picture.getvalue()[:33], picture.getvalue()[33:]
    damaged_metadata = b"\0\0\0\3tEXta\0b\0\0\0\0"
    image = {"type": "image", "mimeType": "image/png", "data": encoded(header + damaged_metadata + rest)}
    await rig.run(
        answer(text("See:"), image),
        answer(image | {"data": "A"}, {"type": "audio", "mimeType": "audio/wav", "data": encoded(b"\0\1")}),
        answer({"type": "resource", "resource": {"uri": "demo://a", "text": "Inside"}}),
        answer({"type": "resource", "resource": {"uri": "demo://b", "blob": encoded("é".encode())}}),
        answer({"type": "resource_link", "uri": "demo://c", "name": "C"}),
        answer(text("Sunny"), structuredContent={"degrees": 20}),
        answer(text('{ "degrees": 20 }'), structuredContent={"degrees": 20}),
        answer(),
        answer(text("No such city"), isError=True),
        use("answer", result={"content": 7}),
        DONE,
        config=fake.config(),
    )
    shown, unusable, *plain, error, broken = results(rig.events)
    assert Image.open(io.BytesIO(base64.b64decode(shown.images[0].data))).width == 1568
    assert "(image/png) is left out" in unusable.text
    assert "(audio/wav, 2 bytes) is left out" in unusable.text
    assert [result.text for result in plain] == [
        "[Resource demo://a]\nInside",
        "[Resource demo://b]\né",
        "[Link to the resource demo://c C]",
        'Sunny\n{"degrees":20}',
        '{ "degrees": 20 }',
        "(no output)",
    ]
    assert (error.text, error.is_error) == ("No such city", True)
    assert broken.is_error
    assert "not a tool's result" in broken.text


async def test_output_is_bounded_and_mended(rig, fake):
    script = use("flood", size=2_000_000), use("torn"), use("flood", size=20 << 20), use("echo"), DONE
    await rig.run(*script, config=fake.config(tools=[tool("flood"), tool("torn"), tool("echo")]))
    long, torn, too_long, after = texts(rig.events)
    assert len(long) < 61_000
    assert torn == "half \ufffd"
    assert "over 16 MiB" in too_long
    assert "echo" in after


async def test_the_environment_is_clean_and_secrets_stay_out_of_records(rig, fake, monkeypatch, caplog):
    monkeypatch.setenv("MY_TOKEN", SECRET)
    env = {"TOKEN": "${MY_TOKEN}", "LEVEL": "${UNSET:-low}"}
    async with rig.open(use("env"), use("crash"), DONE, config=fake.config(settings={"env": env})) as agent:
        await agent.run()
        listed, crashed = texts(await agent.events())
        await eventually(lambda: "MCP server failed" in caplog.text)
    seen = json.loads(listed)
    assert (seen["TOKEN"], seen["LEVEL"]) == ("${MY_TOKEN}", "low")
    assert not {"MY_TOKEN", "TEST_KEY"} & seen.keys()
    assert "fell over with ${MY_TOKEN}" in crashed
    stored = b"".join(path.read_bytes() for path in rig.home.rglob("*") if path.is_file())
    assert b"en-0123456789" not in stored + caplog.text.encode()


def test_only_what_may_be_secret_is_hidden():
    environ = {"API_KEY": "hunter2", "STAGE": "production", "DATA_DIR": "/srv/data/of/the/project"}
    environ["DATABASE"] = "postgres://me:swordfish@db/main"
    settings = McpServerSettings(
        args=tuple(f"${{{name}}}" for name in environ), headers={"authorization": "Bearer pasted-key"}
    )
    said = Secrets(settings, environ).hide(" ".join([*environ.values(), "swordfish", "pasted-key"]))
    assert said == "${API_KEY} production /srv/data/of/the/project ${DATABASE} [redacted] [redacted]"


async def test_a_server_can_neither_sample_nor_elicit(rig, fake):
    sample = use("ask", method="sampling/createMessage", params={"messages": [], "maxTokens": 5})
    form = {"message": "Password?", "requestedSchema": {"type": "object", "properties": {}}}
    await rig.run(sample, use("ask", method="elicitation/create", params=form), DONE, config=fake.config())
    assert fake.noted("initialize")[0]["params"]["capabilities"] == {}
    assert [json.loads(one)["error"]["message"] for one in texts(rig.events)] == [
        "Sampling not supported",
        "Elicitation not supported",
    ]


async def test_one_odd_tool_costs_only_itself(rig, fake):
    tools = [tool("z"), tool("list", {"type": "array"}), 7, tool("a b"), tool("a_b"), {"name": "bare"}]
    await rig.run(use("a_b"), DONE, config=fake.config(tools=tools, page=2))
    assert offered(rig.server.requests[0]) == ["mcp__fake__a_b", "mcp__fake__bare", "mcp__fake__z"]
    assert fake.called == ["a b"]
    assert "'list' is left out: its schema does not describe an object" in warnings(rig.events)


async def test_a_schema_of_any_depth_costs_only_its_tool(rig, fake):
    await rig.run(DONE, config=fake.config(tools=[tool("deep", nested(110)), tool("z")]))
    assert offered(rig.server.requests[0]) == ["mcp__fake__z"]
    assert "'deep' is left out: its schema is nested" in warnings(rig.events)


async def test_an_answer_that_cannot_be_read_fails_its_call_at_once(rig, fake):
    lines = (
        '{"jsonrpc": "2.0", "id": ID, "result": null}',
        '{"jsonrpc": "2.0", "id": ID, "error": "no"}',
        '{"jsonrpc": "2.0", "id": ID, "result": {"content": [',
        '{"jsonrpc": "2.0", "result": {"a": ' + "[" * 3000 + "]" * 3000 + '}, "id": ID}',
    )
    await rig.run(*(use("raw", line=line) for line in lines), DONE, config=fake.config(tools=[tool("raw")]))
    assert ["does not follow the protocol" in text for text in texts(rig.events)] == [True] * 4
    assert len(fake.pids) == 1


async def test_a_schema_is_repaired_or_else_its_tool_is_reached_on_demand(rig, fake):
    loose = {"n": {"type": "int", "required": True}, "r": {"$ref": "#/nope"}, "x": {"type": "any"}}
    tools = [
        tool("loose", {"properties": loose}),
        tool("keys", {"properties": {"filter[name]": {}, "$top": {}}}),
        tool("lost", {"$ref": "#/nope"}),
    ]
    script = on_demand("mcp__fake__keys", **{"$top": 1}), DONE
    await rig.run(*script, config=fake.config(tools=tools), request={"model": MODELS["anthropic"]})
    first = rig.server.requests[0]
    assert offered(first) == ["mcp__fake__loose", "mcp_call", "mcp_search"]
    [sent] = [one["input_schema"] for one in first.body["tools"] if one["name"] == "mcp__fake__loose"]
    assert (sent["properties"], sent["required"]) == ({"n": {"type": "integer"}, "r": {}, "x": {}}, ["n"])
    assert json.loads(texts(rig.events)[0])["got"] == {"$top": 1}


async def test_many_small_tools_are_loaded_on_demand(rig, fake):
    await rig.run(DONE, config=fake.config(tools=[tool(f"t{index}") for index in range(135)]))
    assert offered(rig.server.requests[0]) == ["mcp_call", "mcp_search"]


async def test_a_list_that_never_ends_is_cut(rig, fake):
    await rig.run(DONE, config=fake.config(tools=[tool("a")], endless=True))
    assert offered(rig.server.requests[0]) == ["mcp__fake__a"]
    assert "too long" in warnings(rig.events)


def schemas_in(value):
    if isinstance(value, dict):
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from schemas_in(inner)


@pytest.mark.parametrize("api", APIS)
async def test_names_and_schemas_are_legal_on_the_wire(rig, fake, api):
    """The scripted server also refuses whatever the real API would."""
    either = {"anyOf": [{"required": ["a"]}, {"required": ["b"]}]}
    arrays = {"properties": {"top": {"type": "array"}, "deep": {"type": "array", "items": {"type": "array"}}}}
    closed = {"$schema": "http://json-schema.org/draft-07/schema#", "additionalProperties": False}
    tools = [tool("docs.find"), tool("docs_find"), tool("either", either), tool("arrays", arrays)]
    config = fake.config(name="s" * 60, tools=[*tools, tool("closed", closed)])
    async with rig.open(DONE, config=config) as agent:
        await agent.run(model=MODELS[api])
        names = offered(rig.server.requests[0])
        rig.server.add(calls(*({"name": name, "arguments": {}} for name in names)), DONE)
        assert (await agent.run(model=MODELS[api])).status == "completed"
    assert sorted(fake.called) == ["arrays", "closed", "docs.find", "docs_find", "either"]
    assert all(len(name) <= 64 and "." not in name for name in names)

    key = {"anthropic": "input_schema", "gemini": "parametersJsonSchema"}.get(api, "parameters")
    declared = schemas_in(rig.server.requests[-1].body["tools"])
    sent = {one["description"]: one[key] for one in declared if one.get("name") in names}
    assert (sent["either"]["type"], "anyOf" in sent["either"]) == ("object", False)
    assert ["items" in one for one in schemas_in(sent["arrays"]) if one.get("type") == "array"] == [True] * 3
    assert sent["closed"] == {"type": "object", "properties": {}, "additionalProperties": False}
