"""An existing workspace, through the real container."""

import json

import pytest

from agentd.testing import ScriptedServer
from tests.mirror.support import answers, asks, jsonl, turn
from tests.support.embedded import Rig

EARLIER = [
    turn("user", "Count the pears."),
    turn("model", asks(thoughtSignature="c2ln")),
    turn("user", answers("7 pears")),
    turn("model", "Seven."),
]


@pytest.mark.parametrize(("provider", "api"), [("openai", "openai-chat"), ("anthropic", "anthropic")])
async def test_a_folder_goes_on_from_its_file_on_its_own_model(tmp_path, provider, api):
    with ScriptedServer() as operators, ScriptedServer(["Five.", "Ten."], api_key="own-key") as own:
        rig = Rig(operators, tmp_path)
        (rig.cwd / "WACKYPUB_ROOT").touch()
        folder = rig.cwd / "ana"
        folder.mkdir()
        runtime = {"provider": provider, "endpoint": own.base_url(api), "model": "m", "apiKey": "$KEY"}
        (folder / "runtime.json").write_text(json.dumps(runtime))
        (folder / ".env").write_text("KEY=own-key\n")
        file = folder / "session.jsonl"
        file.write_bytes(jsonl(*EARLIER))

        async with rig.open() as agent:
            assert (await agent.run("Eat two.", agent="ana", session_id=None)).text == "Five."
            assert file.read_bytes().startswith(jsonl(*EARLIER))
            file.write_text(file.read_text().replace("pears", "plums"))
            assert (await agent.run("Double them.", agent="ana", session_id=None)).text == "Ten."

    assert (operators.requests, own.violations) == ([], [])
    assert [request.tool_results for request in own.requests] == [["7 pears"], ["7 plums"]]
    added = [json.loads(line)["parts"][0]["text"] for line in file.read_text().splitlines()[4:]]
    assert added == ["Eat two.", "Five.", "Double them.", "Ten."]
