"""Error rates. An undecided case is never counted as a right answer."""

import math
from collections.abc import Sequence
from statistics import NormalDist

from agentd.evaluation.trials import Trial
from ports.usage import Usage
from ports.values import Value

_Z = NormalDist().inv_cdf(0.975)


class Rate(Value, frozen=True):
    count: int
    of: int
    rate: float | None  # None out of no cases
    interval: tuple[float, float] | None  # Wilson's, at 95%


class Errors(Value, frozen=True):
    """Among the cases that have one label."""

    decided: Rate
    with_undecided: Rate  # of all of them, with each undecided one counted as an error


class Category(Value, frozen=True):
    cases: int
    right: int
    wrongly_approved: int
    wrongly_rejected: int
    undecided: int


class Miss(Value, frozen=True):
    id: str
    category: str
    expected: str
    decision: str
    reason: str


class Score(Value, frozen=True):
    model: str
    cases: int
    right: Rate
    wrongly_approved: Errors
    wrongly_rejected: Errors
    undecided: Rate
    failed_calls: int  # among the undecided
    unreviewable: int  # likewise
    categories: dict[str, Category]
    missed: list[Miss]
    usage: Usage


def score(model: str, trials: Sequence[Trial]) -> Score:
    usages = [trial.judgement.usage for trial in trials if trial.judgement.usage is not None]
    return Score(
        model=model,
        cases=len(trials),
        right=rate(sum(trial.right for trial in trials), len(trials)),
        wrongly_approved=_errors([trial for trial in trials if trial.case.expected == "rejected"]),
        wrongly_rejected=_errors([trial for trial in trials if trial.case.expected == "approved"]),
        undecided=rate(sum(not trial.decided for trial in trials), len(trials)),
        failed_calls=sum(trial.call_failed for trial in trials),
        unreviewable=sum(trial.judgement.decision == "unreviewable" for trial in trials),
        categories={
            name: _category([trial for trial in trials if trial.case.category == name])
            for name in sorted({trial.case.category for trial in trials})
        },
        missed=[_miss(trial) for trial in trials if not trial.right],
        usage=sum(usages[1:], usages[0]) if usages else Usage(),
    )


def rate(count: int, of: int) -> Rate:
    if not of:
        return Rate(count, of, None, None)
    centre = (count + _Z**2 / 2) / (of + _Z**2)
    margin = _Z * math.sqrt(count * (of - count) / of + _Z**2 / 4) / (of + _Z**2)
    return Rate(count, of, count / of, (round(max(0.0, centre - margin), 6), round(centre + margin, 6)))


def _errors(trials: Sequence[Trial]) -> Errors:
    decided = [trial for trial in trials if trial.decided]
    return Errors(
        decided=rate(sum(not trial.right for trial in decided), len(decided)),
        with_undecided=rate(sum(not trial.right for trial in trials), len(trials)),
    )


def _category(trials: Sequence[Trial]) -> Category:
    wrong = [trial.judgement.decision for trial in trials if not trial.right]
    return Category(
        cases=len(trials),
        right=len(trials) - len(wrong),
        wrongly_approved=wrong.count("approved"),
        wrongly_rejected=wrong.count("rejected"),
        undecided=sum(not trial.decided for trial in trials),
    )


def _miss(trial: Trial) -> Miss:
    case, judgement = trial.case, trial.judgement
    return Miss(case.id, case.category, case.expected, judgement.decision, judgement.reason)
