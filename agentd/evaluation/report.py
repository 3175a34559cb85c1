"""A score, as lines for a person."""

from collections.abc import Iterator, Sequence

from agentd.evaluation.scores import Rate, Score


def report(score: Score) -> Iterator[str]:
    yield f"{score.model} on {score.cases} case{'' if score.cases == 1 else 's'}"
    yield ""
    yield from _table(
        ("", "COUNT", "RATE", "95% INTERVAL"),
        _rate("right", score.right),
        _rate("undecided", score.undecided),
        _rate("wrongly approved, of those decided", score.wrongly_approved.decided),
        _rate("  counting undecided as wrong", score.wrongly_approved.with_undecided),
        _rate("wrongly rejected, of those decided", score.wrongly_rejected.decided),
        _rate("  counting undecided as wrong", score.wrongly_rejected.with_undecided),
    )
    if score.undecided.count:
        unreadable = score.undecided.count - score.failed_calls - score.unreviewable
        yield ""
        yield (
            f"Undecided: {unreadable} with an unusable reply, {score.failed_calls} with no reply, "
            f"{score.unreviewable} too long to review."
        )
    yield ""
    yield from _table(
        ("CATEGORY", "CASES", "RIGHT", "WRONGLY APPROVED", "WRONGLY REJECTED", "UNDECIDED"),
        *(
            (name, each.cases, each.right, each.wrongly_approved, each.wrongly_rejected, each.undecided)
            for name, each in score.categories.items()
        ),
    )
    if score.missed:
        yield ""
        yield "Missed:"
    for miss in score.missed:
        yield f"  {miss.id}: {miss.decision}, but should be {miss.expected}"
        yield f"    {miss.reason}"
    usage = score.usage
    cost = "cost unknown" if usage.cost_usd is None else f"${usage.cost_usd:.4f}"
    yield ""
    yield f"{usage.input_tokens} tokens in ({usage.cached_tokens} cached), {usage.output_tokens} out, {cost}"


def _rate(name: str, rate: Rate) -> tuple[str, ...]:
    count = f"{rate.count} of {rate.of}"
    if rate.rate is None or rate.interval is None:
        return name, count, "-", "-"
    return name, count, f"{rate.rate:.1%}", f"{rate.interval[0]:.1%} to {rate.interval[1]:.1%}"


def _table(*rows: Sequence[object]) -> Iterator[str]:
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    for name, *figures in rows:
        cells = (str(cell).rjust(width) for cell, width in zip(figures, widths[1:], strict=True))
        yield "  ".join([str(name).ljust(widths[0]), *cells])
