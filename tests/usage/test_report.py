from datetime import UTC, datetime, timedelta

import pytest
from msgspec import to_builtins

from agentd.cli.usage import figures
from agentd.service.usage import DIMENSIONS, report
from ports.errors import UsageError
from tests.support.embedded import Clock
from tests.support.scripts import MODELS

PRICED, UNPRICED = MODELS["openai-chat"], MODELS["anthropic"]
REPLY = {"text": "Hi.", "usage": {"input_tokens": 1000, "cached_tokens": 250, "output_tokens": 100}}


async def test_rows_totals_and_ranges_are_honest_about_unpriced_calls(rig):
    prices = {"input_price": 1, "cache_read_price": 1, "output_price": 10}
    config, clock = {"models": {PRICED: prices}, "agents": {"ana": {}}}, Clock()
    clock.ahead = 43200 - clock.now() % 86400  # noon, so that no day ends meanwhile
    async with rig.open({**REPLY, "repeat": 3}, config=config, clock=clock) as agent:
        ports = agent.service.ports
        empty = await report(ports, DIMENSIONS, None, None, None)
        assert (empty.rows, empty.total.cache_hit_rate) == ([], None)
        await agent.run()
        clock.ahead += 86400
        await agent.run(agent="ana")
        await agent.run(model=UNPRICED)
        today = datetime.fromtimestamp(clock.now(), UTC).date()

        whole = await report(ports, DIMENSIONS, None, None, None)
        assert [(row.day, row.agent, row.model, row.usage.cost_usd) for row in whole.rows] == [
            (today - timedelta(1), None, PRICED, 0.002),
            (today, None, UNPRICED, None),
            (today, "ana", PRICED, 0.002),
        ]
        assert figures(to_builtins(whole.total)) == ("3", "3,000", "25%", "300", ">= $0.0040")
        assert figures(to_builtins(whole.rows[1]))[-1] == "unknown"

        by_model = await report(ports, ["model"], None, None, 10**9)
        assert [(row.day, row.model, row.calls) for row in by_model.rows] == [
            (None, PRICED, 2),
            (None, UNPRICED, 1),
        ]
        assert (await report(ports, [], None, None, 1)).total.calls == 2
        assert (await report(ports, [], None, today - timedelta(1), None)).total.calls == 1
        with pytest.raises(UsageError, match="is after"):
            await report(ports, [], today + timedelta(1), None, None)
