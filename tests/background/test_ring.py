import random
import re

from adapters.background.ring import CAPACITY, Ring


def test_reads_at_any_moment_add_up_to_the_output():
    chance = random.Random(1)
    text = "".join(chance.choices("a\né€😀", k=3000))
    data, ring, taken = text.encode(), Ring(), ""
    while ring.end < len(data):
        ring.feed(data[ring.end : ring.end + chance.randint(1, 5)])
        taken += ring.take(final=False)
    assert taken == text


def test_a_broken_last_character_shows_once_the_job_has_ended():
    ring = Ring()
    ring.feed(b"a\xe2\x82")
    assert (ring.take(final=False), ring.take(final=True), ring.take(final=True)) == ("a", "\ufffd", "")


def test_every_byte_is_either_shown_or_counted_as_dropped():
    for count in (10_001, 50_000, CAPACITY):
        ring = Ring()
        ring.feed("€".encode() * count)
        text = ring.take(final=True)
        assert len(ring) <= CAPACITY
        assert "\ufffd" not in text
        assert len(text.encode()) < 30_200
        assert text.count("€") * 3 + int(re.search(r"\[(\d+) bytes dropped", text)[1]) == count * 3


def test_text_is_found_across_chunks_but_not_in_what_was_searched():
    ring = Ring()
    ring.feed(b"x" * CAPACITY + b"rea")
    searched = ring.end
    ring.feed(b"dy")
    assert ring.holds(b"ready", searched)
    assert not ring.holds(b"ready", ring.end)
