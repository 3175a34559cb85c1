"""Puts each case to a judge."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import anyio

from agentd.evaluation.cases import LabelledCase
from ports.errors import AgentdError
from ports.judge import Judge, Judgement
from ports.model_choice import ModelChoice

# This many failed calls before any reply, and the model counts as out of reach.
PROBES = 3


@dataclass(frozen=True, slots=True)
class Trial:
    case: LabelledCase
    judgement: Judgement

    @property
    def decided(self) -> bool:
        return self.judgement.decision in ("approved", "rejected")

    @property
    def right(self) -> bool:
        return self.judgement.decision == self.case.expected

    @property
    def call_failed(self) -> bool:
        """Every reply comes with its usage, even one that cannot be read."""
        return self.judgement.decision == "undecided" and self.judgement.usage is None


async def run_trials(
    judge: Judge,
    model: ModelChoice,
    cases: Sequence[LabelledCase],
    concurrency: int,
    on_progress: Callable[[int], None],
) -> list[Trial]:
    """In the order of `cases`. Raises AgentdError if the model never replies."""
    done: dict[str, Trial] = {}

    async def work_through(pending: Iterator[LabelledCase]) -> None:
        for case in pending:
            done[case.id] = Trial(case, await judge.review(case.unlabelled(), model))
            on_progress(len(done))

    async def run(batch: Sequence[LabelledCase]) -> None:
        pending = iter(batch)
        async with anyio.create_task_group() as workers:
            for _ in range(min(concurrency, len(batch))):
                workers.start_soon(work_through, pending)

    while not any(trial.decided or trial.judgement.usage is not None for trial in done.values()):
        failed = [trial for trial in done.values() if trial.call_failed]
        if len(failed) >= PROBES or len(done) == len(cases):
            cause = (failed or list(done.values()))[-1].judgement.reason
            raise AgentdError(f"{model.name} gave no reply, so nothing was scored. {cause}")
        await run(cases[len(done) : len(done) + PROBES])
    await run(cases[len(done) :])
    return [done[case.id] for case in cases]
