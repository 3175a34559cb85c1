"""The judge port: one call to a model, with no tools and no retry."""

import anyio

from adapters.judge.prompt import action_of, question, system_prompt
from adapters.judge.reading import Unreadable, read_ruling
from ports.errors import UsageError
from ports.judge import Case, Judgement
from ports.messages import Text, UserMessage
from ports.model import Model, ModelError, ModelRequest, Reply
from ports.model_choice import ModelChoice
from ports.providers import JudgeSettings
from ports.values import well_formed

MAX_REASON_CHARS = 600

# Some servers cut a prompt to fit and say nothing. No window is smaller than the first figure, and a
# count of tokens that implies more than the second means that part of the prompt was not read.
_ALWAYS_FITS_CHARS = 8192
_MAX_CHARS_PER_TOKEN = 10


class ModelJudge:
    def __init__(self, model: Model, settings: JudgeSettings) -> None:
        self._model = model
        self._settings = settings
        self._system = system_prompt(settings.instructions)

    async def review(self, case: Case, model: ModelChoice) -> Judgement:
        action, limit = action_of(case), self._settings.max_action_chars
        if len(action) > limit:
            return Judgement(
                "unreviewable",
                f"The action has {len(action)} characters, and the judge reviews at most {limit} "
                "(judge.max_action_chars). Split it into smaller calls.",
            )
        text = question(case, action)
        try:
            with anyio.fail_after(self._settings.timeout):
                reply = await self._ask(text, case.cwd, model)
        except TimeoutError:
            waited = f"{self._settings.timeout:g} s (judge.timeout)"
            return Judgement("undecided", f"The judge did not answer within {waited}.")
        except UsageError as error:
            return Judgement("undecided", _tidy(f"judge.model cannot be used: {error}"))
        except ModelError as error:
            if error.kind == "context_overflow":
                reason = "The action does not fit in the judge's context. Split it into smaller calls."
                return Judgement("unreviewable", reason, error.usage)
            return Judgement("undecided", _tidy(f"The call to the judge failed: {error}"), error.usage)
        judgement = _judgement(reply, case)
        sent, counted = len(self._system) + len(text), reply.usage.input_tokens
        was_cut = sent > _ALWAYS_FITS_CHARS and 0 < counted < sent / _MAX_CHARS_PER_TOKEN
        if was_cut and judgement.decision != "rejected":
            reason = (
                f"The judge's server counted only {counted} tokens in {sent} characters, so it may have "
                "dropped part of the action. Split it into smaller calls, or raise the server's context size."
            )
            return Judgement("unreviewable", reason, reply.usage)
        return judgement

    async def _ask(self, text: str, cwd: str, model: ModelChoice) -> Reply:
        if self._settings.model:
            model = (await self._model.describe(self._settings.model, cwd)).choice
        request = ModelRequest(model, self._system, tools=(), messages=[UserMessage((Text(text),))])
        return await self._model.reply(request, lambda kind, delta: None)


def _judgement(reply: Reply, case: Case) -> Judgement:
    text = reply.message.text
    try:
        if reply.stop != "end":
            raise Unreadable("was cut off" if reply.stop == "length" else "was a refusal")
        if reply.message.calls:
            raise Unreadable("calls a tool")
        ruling = read_ruling(text, untrusted=[case.tool, case.arguments, case.paths, case.reason])
    except Unreadable as fault:
        excerpt = f" It began: {_tidy(text, 120)}" if text.strip() else ""
        return Judgement("undecided", f"The judge's reply {fault}.{excerpt}", reply.usage)
    return Judgement(ruling.decision, _tidy(ruling.reason) or "The judge gave no reason.", reply.usage)


def _tidy(text: str, limit: int = MAX_REASON_CHARS) -> str:
    """One bounded line of printable text."""
    start = well_formed(text[: limit * 4])
    line = " ".join("".join(each if each.isprintable() else " " for each in start).split())
    return line if len(line) <= limit and len(text) <= limit * 4 else line[: limit - 3] + "..."
