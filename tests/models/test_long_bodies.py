import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from adapters.models import transcript
from tests.support.scripts import APIS, MODELS, call, calls

MARK = {"type": "ephemeral"}


def bodies(steps, block_bytes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(transcript, "BLOCK_BYTES", block_bytes)
        growing, rendered = transcript.Transcript(), []
        for number, (size, markable, replaces) in enumerate(steps):
            change = growing.replace_last if replaces and number and markable else growing.add
            change({"content": [{"text": "x" * size}]}, markable=markable)
            rendered.append(b"".join(growing.render({"model": "m"}, "messages", MARK)))
        return rendered


@given(st.lists(st.tuples(st.integers(0, 90), st.booleans(), st.booleans()), max_size=25))
@example([(80, step % 2 == 0, False) for step in range(60)])  # enough blocks to be joined
def test_setting_blocks_aside_changes_no_byte(steps):
    assert bodies(steps, 50) == bodies(steps, 1 << 30)


@pytest.mark.parametrize("api", APIS)
async def test_each_sdk_sends_a_body_of_many_blocks_whole(rig, api):
    (rig.cwd / "big").write_text(f"{'é' * 500}\n" * 40)
    read = {**calls(call("read_file", path="big")), "repeat": 6}
    result = await rig.run(read, "Done.", request={"model": MODELS[api]})
    last = rig.server.requests[-1]
    assert (result.status, rig.server.violations) == ("completed", [])
    assert [text.count("é") for text in last.tool_results] == [20_000] * 6
    assert len(json.dumps(last.body)) > 3 * transcript.BLOCK_BYTES
