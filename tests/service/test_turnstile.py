import asyncio

import anyio

from adapters.common.turnstile import Turnstile


async def test_tasks_pass_in_order_and_a_cancelled_one_holds_nobody_up():
    turnstile, passed = Turnstile(), []

    async def enter(name):
        await turnstile.passed()
        passed.append(name)

    tasks = [asyncio.create_task(enter(name)) for name in "abcd"]
    await anyio.lowlevel.checkpoint()
    assert passed == ["a"]
    tasks[2].cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
    await enter("e")
    assert "".join(passed) == "abde"
