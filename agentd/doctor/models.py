"""The keys and the reachability of the default model, its fallbacks and the judge's."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import anyio

from agentd.container.doctor import open_clis
from agentd.container.models import closing, model_router
from agentd.container.vendors import vendor_names
from agentd.doctor.config import invalid
from agentd.doctor.finding import Finding, Status
from agentd.doctor.keys import check_key
from agentd.doctor.socket import Daemon
from agentd.settings import Settings
from agentd.systemd.credentials import environment
from ports.errors import UsageError
from ports.messages import Text, UserMessage
from ports.model import Model, ModelError, ModelErrorKind, ModelRequest
from ports.model_choice import ModelChoice

_QUESTION = UserMessage((Text("Reply with the one word: ok"),))
_ODD_REPLY: tuple[Status, str] = ("warn", "The model was reached. If this persists, choose another.")
_BY_KIND: dict[ModelErrorKind, tuple[Status, str]] = {
    "auth": ("fail", "Use a valid key that is permitted to use this model."),
    "model_not_found": ("fail", "Use a name from the provider's list of models, and check its base_url."),
    "bad_request": ("fail", "Check the provider's `api` and `extra_body`, and the model's effort suffix."),
    "context_overflow": ("fail", "Give the server a larger context, or lower the model's max_output_tokens."),
    "quota": ("fail", "Add credit, or wait until the allowance is renewed."),
    "rate_limit": ("warn", "Try again shortly. If this is frequent, lower the provider's max_concurrent."),
    "unavailable": ("fail", "Check that the server is up, and its base_url, the network and any proxy."),
    "timeout": ("fail", "Check the server and the network. For a slow model, raise --timeout."),
}
_NO_MODEL = (
    "Put `model` in the config, or export one of ANTHROPIC_API_KEY, OPENAI_API_KEY and GEMINI_API_KEY."
)


def unchecked(why: str) -> list[Finding]:
    return [Finding("keys", "skipped", why), Finding("model", "skipped", why)]


async def check_models(
    settings: Settings,
    daemon: Daemon | None,
    unfit: Collection[str],
    *,
    cwd: str,
    offline: bool,
    timeout: float,
) -> list[Finding]:
    """`unfit` names the CLIs on which nothing can run."""
    try:
        environ = environment()
    except UsageError as error:
        unread = Finding("keys", "fail", str(error), "Check the unit's LoadCredential lines.")
        return [unread, Finding("model", "skipped", "the keys cannot be read")]
    try:
        router = await model_router(settings)
    except UsageError as error:
        return [invalid(error), *unchecked("the config's providers or models are invalid")]
    default = settings.model or router.default_model()
    findings = [] if default else _without_default(daemon)
    names = [name for name in (default, *settings.fallback_models, settings.judge.model) if name]
    keys = {
        provider: check_key(settings, provider, environ, served=daemon is not None)
        for provider in dict.fromkeys(map(_provider, names))
        if provider not in vendor_names()
    }
    obstacles = dict.fromkeys(unfit, "its CLI is not set up here")
    obstacles |= {
        provider: "there is no usable key here" for provider in keys if keys[provider].status != "ok"
    }
    outcomes = {
        name: Finding("model", "skipped", f"{name}: {obstacles.get(_provider(name))}") for name in names
    }

    async def examine(name: str) -> None:
        outcomes[name] = await trial.of(name)

    async with closing(router), open_clis(settings, environ) as clis, anyio.create_task_group() as tasks:
        trial = _Trial(router, clis, settings, cwd, offline, timeout, served=daemon is not None)
        for name in outcomes:
            if _provider(name) not in obstacles:
                tasks.start_soon(examine, name)
    return [*findings, *keys.values(), *outcomes.values()]


def _provider(name: str) -> str:
    return name.partition("/")[0]


def _without_default(daemon: Daemon | None) -> list[Finding]:
    if daemon and daemon.model:
        return unchecked(f"this shell has no model or key. Turns use the daemon's model, {daemon.model}")
    return [
        Finding("keys", "fail", "no model is set, and there is no key that implies one", _NO_MODEL),
        Finding("model", "skipped", "there is no default model"),
    ]


@dataclass(frozen=True, slots=True)
class _Trial:
    model: Model
    clis: Mapping[str, Model]
    settings: Settings
    cwd: str
    offline: bool
    timeout: float
    served: bool

    async def of(self, name: str) -> Finding:
        try:
            info = await self.model.describe(name, self.cwd)
        except UsageError as error:
            return Finding("model", "fail", str(error), f"Correct {name} or its provider in the config.")
        if self.settings.limits.max_cost is not None and not info.priced:
            detail = f"{name}: its price is unknown, so turns are refused under limits.max_cost"
            return Finding("model", "fail", detail, f'Set the prices in [models."{info.choice.name}"].')
        if _provider(name) == "script":
            return Finding("model", "ok", f"{name} is a valid script")
        if reason := info.lacks.get("no_tools"):
            return Finding("model", "skipped", f"{name} is not asked: {reason}")
        if self.offline:
            return Finding("model", "skipped", f"{name}: no request is made with --offline")
        return await self._ask(name, info.choice)

    async def _ask(self, name: str, choice: ModelChoice) -> Finding:
        began, model = anyio.Event(), self.clis.get(_provider(name), self.model)
        request = ModelRequest(choice, "You are being checked for reachability.", (), [_QUESTION])
        try:
            with anyio.fail_after(self.timeout):
                usage = (await model.reply(request, lambda kind, text: began.set())).usage
        except TimeoutError:
            status, fix = _BY_KIND["timeout"]
            if began.is_set():
                return Finding("model", "warn", f"{name}: its reply took over {self.timeout:g} s to end", fix)
            return Finding("model", status, f"{name}: no reply within {self.timeout:g} s", fix)
        except ModelError as error:
            status, fix = _BY_KIND.get(error.kind, _ODD_REPLY)
            finding = Finding("model", status, f"{error} ({error.kind})", fix)
            if self.served and error.kind in ("auth", "quota"):
                return finding.excused("That is this shell's key. Turns use the daemon's, which may differ.")
            return finding
        return Finding(
            "model", "ok", f"{name} replied, for {usage.input_tokens + usage.output_tokens} tokens"
        )
