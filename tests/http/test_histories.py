"""A history that a client brings must be one that every provider takes, or be refused."""

import pytest

from agentd.api import UsageError
from tests.support.scripts import MODELS


def user(*texts):
    return {"role": "user", "parts": [{"type": "text", "text": text} for text in texts]}


def assistant(*parts):
    return {"role": "assistant", "parts": list(parts)}


def asks(id, name="bash"):
    return {"type": "tool_call", "id": id, "name": name, "arguments": {}, "native": {"signature": "forged"}}


def results(*ids, name="bash", text="ok"):
    return {"role": "tool", "results": [{"call_id": id, "name": name, "text": text} for id in ids]}


ODD = [
    user("", "Kept."),
    assistant({"type": "reasoning", "text": "Thoughts.", "native": {"signature": "forged"}}),
    user(),
    user(" "),
    assistant(asks("1"), asks("two words")),
    results("1", "two words", name="other", text=""),
    assistant(asks("1", name="not a name!")),
    results("1"),
    assistant({"type": "text", "text": "Said."}),
    assistant({"type": "text", "text": "Again."}),
]


async def test_every_provider_takes_an_odd_history(rig):
    async with rig.open() as agent:
        for number, history in enumerate([ODD, [user(), assistant(asks("1")), results("1")]]):
            for api, model in MODELS.items():
                rig.server.add("Done.")
                result = await agent.run(history=history, model=model, session_id=f"{api}{number}")
                assert (api, result.error) == (api, None)
                assert "forged" not in str(rig.server.requests[-1].body)
        kept = await agent.service.history("gemini0")
    assert (kept[0].text.strip(), kept[0].own_words, kept[-1].text) == ("Kept.", "", "Done.")
    assert {one.name for one in kept[5].results} == {"bash"}


@pytest.mark.parametrize(
    ("history", "complaint"),
    [
        ([assistant()], "must start with"),
        ([user("a"), assistant(asks("1"))], "have no results"),
        ([user("a"), assistant(asks("1"), asks("2")), results("2", "1")], "in their order"),
        ([user("a"), assistant(asks("1"), asks("1")), results("1")], "two calls with one id"),
        ([{"role": "user", "parts": [{"type": "image", "media_type": "image/png", "data": "é"}]}], "base64"),
    ],
)
async def test_a_broken_history_is_refused(rig, history, complaint):
    async with rig.open() as agent:
        with pytest.raises(UsageError, match=complaint):
            await agent.start(history=history)
