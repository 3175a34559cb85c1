import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.models import sse
from ports.model import ModelError

LINES = [
    b"\xef\xbb\xbfdata: a",
    b"",
    b": comment",
    b"event: x",
    b"id: 1",
    b"data:b",
    b"data: c",
    b"",
    b"",
    b"data: d",
]


@given(ending=st.sampled_from([b"\n", b"\r\n", b"\r"]), cuts=st.lists(st.integers(0, 80)))
def test_events_are_the_same_for_any_line_ending_and_any_split(ending, cuts):
    data, framer, cuts = ending.join(LINES), sse.Framer(), sorted(cuts)
    chunks = [data[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    assert [found for chunk in chunks for found in framer.feed(chunk)] + framer.close() == [
        b" a",
        b"b\n c",
        b" d",
    ]
    assert not framer.stray


def test_an_event_of_endless_lines_is_cut_off(monkeypatch):
    monkeypatch.setattr(sse, "MAX_EVENT_BYTES", 100)
    framer = sse.Framer()
    framer.feed(b"data:\n" * 30)
    with pytest.raises(ModelError, match="one event"):
        framer.feed(b"data:\n")


def test_stray_lines_are_bounded():
    framer = sse.Framer()
    framer.feed(b"<p>filler</p>\n" * 20_000)
    assert len(framer.stray) == sse.MAX_STRAY_BYTES
