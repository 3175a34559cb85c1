"""One attempt at one reply from one model: encode, exchange, read, price."""

import structlog
from msgspec import Struct

from adapters.models.dialects import DIALECTS
from adapters.models.exchange import exchange
from adapters.models.explain import explain
from adapters.models.pricing import Price
from adapters.models.target import Target
from adapters.models.tokens import Tokens
from adapters.models.tracing import trace_headers
from adapters.models.transports.pool import TransportPool
from ports.messages import AssistantMessage
from ports.model import ModelError, ModelInfo, ModelRequest, OnDelta, Reply
from ports.model_choice import ModelChoice
from ports.usage import Usage

_log = structlog.get_logger()

_CHARACTERS_PER_TOKEN = 4
_SMALLEST_WINDOW = 2048


class RemoteModel(Struct, frozen=True):
    target: Target
    price: Price
    transports: TransportPool

    def describe(self, choice: ModelChoice) -> ModelInfo:
        provider, settings, listed = self.target.provider, self.target.settings, self.price.listed
        quirks = provider.settings
        has_field = (
            quirks.reasoning_field != "none" or quirks.reasoning_text_field or quirks.reasoning_details
        )
        replays = (
            bool(has_field) if quirks.reasoning_replay == "native" else quirks.reasoning_replay != "omit"
        )
        return ModelInfo(
            choice,
            priced=self.price.known,
            context_window=settings.context_window or (listed.context_window if listed else None),
            counts_reasoning=replays or provider.api != "openai-chat",
            sees_images=settings.images,
            image_side=settings.image_side,
        )

    async def reply(self, request: ModelRequest, on_delta: OnDelta) -> Reply:
        target = self.target
        encoder_class, reader_class = DIALECTS[target.provider.api]
        encoder = request.memo.get(request.model.name)
        if encoder is None or not encoder.is_for(target):  # a name can come to mean another target
            encoder = request.memo[request.model.name] = encoder_class(target, request)
        reader = reader_class(encoder.tool_names, on_delta)
        reader.thought_field = target.provider.settings.reasoning_text_field
        try:
            async with self.transports.lent(target.provider) as transport:
                headers = trace_headers(target.provider, request)
                await exchange(transport, target, encoder.encode(request), headers, reader)
            parts = reader.finish()
        except ModelError as error:
            tokens = reader.tokens()
            usage = self._usage(tokens) if tokens.input or tokens.output else None
            # Not chained: the cause may quote the key.
            raise ModelError(
                error.kind, explain(target, error), retry_after=error.retry_after, usage=usage
            ) from None
        tokens = reader.tokens()
        self._warn_of_dropped_input(request, encoder.characters // _CHARACTERS_PER_TOKEN, tokens.input)
        return Reply(AssistantMessage(parts, target.origin), self._usage(tokens), reader.stop)

    def _usage(self, tokens: Tokens) -> Usage:
        return Usage(
            input_tokens=tokens.input,
            cached_tokens=min(tokens.cache_read, tokens.input),
            output_tokens=tokens.output,
            reasoning_tokens=min(tokens.reasoning, tokens.output),
            cost_usd=self.price.cost(tokens) if tokens.input else None,
        )

    def _warn_of_dropped_input(self, request: ModelRequest, estimate: int, reported: int) -> None:
        if estimate > _SMALLEST_WINDOW and 0 < reported < estimate * 0.4 and "warned" not in request.memo:
            request.memo["warned"] = True
            _log.warning(
                "the server counted far less input than was sent, so it may be dropping the oldest; "
                "raise its context size, or set context_window for the model",
                model=self.target.name,
                reported_tokens=reported,
                estimated_tokens=estimate,
            )
