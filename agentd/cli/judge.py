"""`agentd judge eval`. It always works in its own process, with the local config."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace

from agentd.cli import exits, terminal

_PROGRESS_EVERY = 20


def add_flags(parser: ArgumentParser) -> None:
    parser.add_argument("--model", help="provider/model; by default judge.model, or else the default model")
    parser.add_argument("--cases", metavar="FILE", help="labelled JSON lines, in place of the shipped set")
    parser.add_argument("--concurrency", type=_positive, default=4, metavar="N", help="calls at once (4)")
    parser.add_argument("--limit", type=_positive, metavar="N", help="score only the first N cases")


def evaluate(arguments: Namespace) -> int:
    import anyio

    with exits.in_this_process():
        anyio.run(_evaluate, arguments)
    return 0


async def _evaluate(arguments: Namespace) -> None:
    from pathlib import Path

    import msgspec

    from agentd.config import load_settings
    from agentd.container import open_judge
    from agentd.evaluation.cases import SHIPPED, load_cases
    from agentd.evaluation.report import report
    from agentd.evaluation.scores import score
    from agentd.evaluation.trials import run_trials

    cases = load_cases(SHIPPED if arguments.cases is None else Path(arguments.cases))[: arguments.limit]

    def show_progress(done: int) -> None:
        if done % _PROGRESS_EVERY == 0:
            terminal.progress(f"{done} of {len(cases)} cases")

    async with open_judge(load_settings(), arguments.model) as (judge, model):
        trials = await run_trials(judge, model, cases, arguments.concurrency, show_progress)
    result = score(f"{model.name}/{model.effort}" if model.effort else model.name, trials)
    if arguments.output == "json":
        terminal.show_json(msgspec.to_builtins(result))
    else:
        terminal.show("\n".join(report(result)))


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)
