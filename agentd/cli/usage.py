"""`agentd usage`."""

from argparse import ArgumentTypeError, Namespace

from agentd.cli import terminal
from agentd.cli.commands import TWO_OUTPUTS, Commands
from agentd.cli.link import open_link
from agentd.cli.request import count
from agentd.client._wire import Json

DIMENSIONS = ("day", "agent", "model")
_FIGURES = ("CALLS", "INPUT", "CACHED", "OUTPUT", "COST")


def register(commands: Commands) -> None:
    summary = "report tokens, cache hit rate and cost"
    sub = commands.add("usage", usage, summary, "--days 7 --by agent,model", TWO_OUTPUTS)
    sub.add_argument(
        "--by",
        type=_dimensions,
        action="extend",
        metavar="GROUPS",
        help="any of day, agent and model, with commas; default: all three",
    )
    start = sub.add_mutually_exclusive_group()
    start.add_argument("--days", type=count, metavar="N", help="up to the last day; default: 30")
    start.add_argument("--since", type=_day, metavar="YYYY-MM-DD", help="the first day, in UTC")
    sub.add_argument("--until", type=_day, metavar="YYYY-MM-DD", help="the last day; default: today")


def _dimensions(text: str) -> list[str]:
    names = [name.strip() for name in text.split(",")]
    if not set(names) <= set(DIMENSIONS):
        raise ArgumentTypeError(f"{text!r} is not any of day, agent and model, with commas")
    return names


def _day(text: str) -> str:
    from datetime import date

    try:
        return date.fromisoformat(text).isoformat()
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a day, such as 2026-01-31") from None


def usage(arguments: Namespace) -> int:
    with open_link() as link:
        report = link.call(
            "usage/report", **{name: getattr(arguments, name) for name in ("by", "days", "since", "until")}
        )
    period, total = f"from {report['since']} to {report['until']} (UTC)", report["total"]
    if arguments.output == "json":
        terminal.show_json(report)
    elif not report["rows"]:
        terminal.progress(f"No model was called {period}.")
    else:
        _table(report)
        terminal.progress(f"\nModel calls {period}.")
        if unpriced := total["unpriced_calls"]:
            terminal.progress(
                f"The cost leaves out {unpriced:,} of {total['calls']:,}, whose price is unknown. "
                'Prices under [models."PROVIDER/NAME"] in the config apply to later calls.'
            )
    return 0


def _table(report: Json) -> None:
    by = report["by"]
    labels = [
        [name.upper() for name in by],
        *([terminal.exact(row[name] or "-") for name in by] for row in report["rows"]),
        ["total", *[""] * (len(by) - 1)],
    ]
    cells = [_FIGURES, *map(figures, (*report["rows"], report["total"]))]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    terminal.table([(*label, *map(str.rjust, row, widths)) for label, row in zip(labels, cells, strict=True)])


def figures(row: Json) -> tuple[str, ...]:
    spent, rate = row["usage"], row["cache_hit_rate"]
    cost = "unknown" if spent["cost_usd"] is None else f"${spent['cost_usd']:,.4f}"
    return (
        f"{row['calls']:,}",
        f"{spent['input_tokens']:,}",
        "-" if rate is None else f"{rate:.0%}",
        f"{spent['output_tokens']:,}",
        f">= {cost}" if row["unpriced_calls"] and spent["cost_usd"] is not None else cost,
    )
