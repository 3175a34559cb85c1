import pytest

from ports.tools import ToolError
from tests.scratchpad.support import macro


@pytest.fixture(autouse=True)
def entries(desk):
    desk.put("text-3-cli.txt", b'one\r\n"two"\nthree\n')
    desk.put("nest-1-cli.txt", macro("text").encode())
    desk.put("data-0-cli.dat", b"\0\xff")


@pytest.mark.parametrize(
    ("text", "expanded"),
    [
        (f"<{macro('text')}>", '<one\r\n"two"\nthree\n>'),
        (macro("text", num_lines=1) + macro("text", skip_lines=2), "onethree\n"),
        (macro("text", skip_lines=1, json_escape="true"), '\\"two\\"\\nthree\\n'),
        (macro("text", skip_lines=2).replace('"', '\\"'), "three\n"),
        ("<SCRATCHPAD_DATA skip_lines='2'\n id='text'/>", "three\n"),
        (macro("text", size=17, lines=3, skip_lines=9), ""),
        (macro("nest"), macro("text")),
        ("a <SCRATCHPAD_DATA> tag", "a <SCRATCHPAD_DATA> tag"),
    ],
)
async def test_a_macro_expands_once(desk, text, expanded):
    assert await desk.pad.expand(text, 1000) == expanded
    assert await desk.content((await desk.json("create_scratchpad", text=text))["id"]) == expanded.encode()


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (macro("none"), "no entry 'none'"),
        (macro("*"), "not a scratchpad id"),
        (macro("text", skip_line=1), "did you mean 'skip_lines'"),
        (macro("text", num_lines="few"), "num_lines"),
        (macro("text", skip_lines=-1), "negative"),
        ('<SCRATCHPAD_DATA num_lines="1" />', "`id`"),
        (macro("text") * 3, "over 40 bytes"),
        (macro("text") + "x" * 30, "over 40 bytes"),
        (macro("text", skip_lines=9) * 301, "at most 300 macros"),
        (macro("data"), "binary"),
    ],
    ids=lambda value: value[:50],
)
async def test_a_bad_macro_is_explained(desk, text, complaint):
    with pytest.raises(ToolError, match=complaint):
        await desk.pad.expand(text, 40)


async def test_a_binary_entry_can_only_be_the_whole_input(desk):
    assert await desk.pad.expand_input(macro("data") + "\n") == b"\0\xff"
    assert await desk.pad.expand_input(macro("text", num_lines=1)) == b"one\r\n"
    for text in (
        "x" + macro("data"),
        macro("data") * 2,
        macro("data", num_lines=1),
        macro("data", json_escape=1),
    ):
        with pytest.raises(ToolError, match="binary"):
            await desk.pad.expand_input(text)
