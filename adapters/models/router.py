"""The model port: sends each request to the provider that its model's name picks."""

from collections.abc import Mapping

import msgspec

from adapters.models.known_providers import BUILT_IN, DEFAULT_MODELS
from adapters.models.pricing import find_price
from adapters.models.provider import check_extra_body, resolve_provider
from adapters.models.remote_model import RemoteModel
from adapters.models.runtime.model import RuntimeModels
from adapters.models.target import Target, parse_choice
from adapters.models.transports.pool import TransportPool
from ports.errors import UsageError, suggestion
from ports.model import Model, ModelError, ModelInfo, ModelRequest, OnDelta, Reply
from ports.providers import ModelSettings, ProviderSettings
from ports.runtimes import RUNTIME_PROVIDER, Runtimes

_MAX_REMEMBERED_MODELS = 256


class ModelRouter:
    """`extra` names providers that another Model serves. Construction does no I/O and imports no SDK."""

    def __init__(
        self,
        providers: Mapping[str, ProviderSettings],
        models: Mapping[str, ModelSettings],
        environ: Mapping[str, str],
        extra: Mapping[str, Model],
        runtimes: Runtimes | None = None,
    ) -> None:
        self._transports = TransportPool()
        if runtimes is not None:
            extra = {**extra, RUNTIME_PROVIDER: RuntimeModels(runtimes, environ, self._transports)}
        if taken := sorted(providers.keys() & extra.keys()):
            raise UsageError(f"[providers.{taken[0]}] names a provider that takes no settings; rename it")
        self._providers = {
            name: resolve_provider(name, providers.get(name), environ) for name in (*BUILT_IN, *providers)
        }
        self._settings = models
        self._extra = extra
        self._models: dict[str, RemoteModel] = {}
        for name, settings in models.items():
            self._check_model_table(name, settings)

    def default_model(self) -> str | None:
        for provider, model in DEFAULT_MODELS.items():
            if self._providers[provider].key:
                return f"{provider}/{model}"
        return None

    def key_variables(self) -> dict[str, str]:
        """The variable that holds the key for each base URL. Of several, one that is set."""
        unset_first = sorted(self._providers.values(), key=lambda provider: bool(provider.key))
        return {each.base_url: name for each in unset_first if (name := each.settings.api_key_env)}

    async def describe(self, name: str, cwd: str) -> ModelInfo:
        if other := self._extra.get(name.partition("/")[0]):
            info = await other.describe(name, cwd)
            return self._overridden(name, info) if self._settings else info
        choice = parse_choice(name)
        return (await self._model(choice.name)).describe(choice)

    async def reply(self, request: ModelRequest, on_delta: OnDelta) -> Reply:
        name = request.model.name
        if (model := self._extra.get(name.partition("/")[0])) is not None:
            return await model.reply(request, on_delta)
        try:
            remote = await self._model(name)
        except UsageError as error:  # a turn can outlive the config that it was accepted under
            known = name.partition("/")[0] in self._providers
            raise ModelError("auth" if known else "model_not_found", str(error)) from None
        return await remote.reply(request, on_delta)

    async def aclose(self) -> None:
        await self._transports.aclose()

    def _overridden(self, name: str, info: ModelInfo) -> ModelInfo:
        """The table may spell the name as it was asked for, or as its provider resolved it."""
        asked = name.rpartition("/")[0] if info.choice.effort else name
        if (table := self._settings.get(info.choice.name) or self._settings.get(asked)) is None:
            return info
        return msgspec.structs.replace(
            info,
            context_window=table.context_window or info.context_window,
            sees_images=table.images if "images" in table.model_fields_set else info.sees_images,
            image_side=table.image_side or info.image_side,
        )

    async def _model(self, name: str) -> RemoteModel:
        if model := self._models.get(name):
            return model
        self._check_provider(name)
        provider, _, wire_name = name.partition("/")
        self._providers[provider].check()
        target = Target(self._providers[provider], wire_name, self._settings.get(name) or ModelSettings())
        model = self._models[name] = RemoteModel(target, await find_price(target), self._transports)
        if len(self._models) > _MAX_REMEMBERED_MODELS:
            del self._models[next(iter(self._models))]
        return model

    def _check_provider(self, name: str) -> None:
        provider = name.partition("/")[0]
        if provider not in self._providers and provider not in self._extra:
            raise UsageError(
                f"{name!r} names an unknown provider. Add a [providers.{provider}] table, or else: "
                + suggestion(provider, [*self._providers, *self._extra])
            )

    def _check_model_table(self, name: str, settings: ModelSettings) -> None:
        where = f'[models."{name}"]'
        if name.partition("/")[0] == RUNTIME_PROVIDER and RUNTIME_PROVIDER not in self._providers:
            raise UsageError(f"{where}: a folder's model takes no table; edit its runtime.json")
        try:
            self._check_provider(name)
            choice = parse_choice(name) if name.partition("/")[0] not in self._extra else None
        except UsageError as error:
            raise UsageError(f"{where}: {error}") from None
        if choice and choice.effort:
            raise UsageError(f'{where} holds an effort; name the table [models."{choice.name}"]')
        check_extra_body(where, settings.extra_body)
