"""When the spool writes, and when it does not."""

import anyio
import pytest

from adapters.spool import open_spool
from ports.errors import Unreachable
from tests.support.waiting import eventually


class Tails:
    delay, failures = 0.001, 0

    def __init__(self):
        self.batches = []

    def apply(self, changes):
        if self.failures:
            self.failures -= 1
            raise Unreachable("away")
        self.batches.append({call_id: tail and tail.text for call_id, tail in changes.items()})


@pytest.fixture
def tails():
    return Tails()


async def test_a_quick_call_is_not_written_even_if_a_round_falls_within_it(tmp_path, tails, monkeypatch):
    async def sleep(seconds):
        if seconds == tails.delay and not tails.batches:
            spool.keep("t", "quick", "a")
        elif seconds == tails.delay:
            spool.forget("quick")
        await real_sleep(seconds)

    real_sleep = anyio.sleep
    monkeypatch.setattr(anyio, "sleep", sleep)
    async with open_spool(tmp_path, tails) as spool:
        spool.keep("t", "slow", "a")
        spool.keep("t", "slow", "ab")
        await eventually(lambda: tails.batches)
        spool.forget("slow")
        await eventually(lambda: len(tails.batches) > 1)
    assert tails.batches == [{"slow": "ab"}, {"slow": None}]


async def test_a_silent_calls_output_is_written_after_an_outage(tmp_path, tails):
    tails.failures = 3
    async with open_spool(tmp_path, tails) as spool:
        spool.keep("t", "c", "so far")
        await eventually(lambda: tails.batches)
    assert tails.batches == [{"c": "so far"}]
