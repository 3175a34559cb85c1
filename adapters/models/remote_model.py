"""One attempt at one reply from one model: encode, exchange, read, price."""

from dataclasses import dataclass

import structlog

from adapters.models.dialects import DIALECTS
from adapters.models.exchange import exchange
from adapters.models.explain import explain
from adapters.models.pricing import Price
from adapters.models.target import Target
from adapters.models.tokens import Tokens
from adapters.models.transports.pool import TransportPool
from ports.messages import AssistantMessage
from ports.model import ModelError, ModelRequest, OnDelta, Reply
from ports.usage import Usage

_log = structlog.get_logger()

_CHARACTERS_PER_TOKEN = 4
_SMALLEST_WINDOW = 2048


@dataclass(frozen=True, slots=True)
class RemoteModel:
    target: Target
    price: Price
    transports: TransportPool

    async def reply(self, request: ModelRequest, on_delta: OnDelta) -> Reply:
        target = self.target
        encoder_class, reader_class = DIALECTS[target.provider.api]
        if (encoder := request.memo.get(target.name)) is None:
            encoder = request.memo[target.name] = encoder_class(target, request)
        reader = reader_class(encoder.tool_names, on_delta)
        try:
            transport = await self.transports.get(target.provider)
            await exchange(transport, target, encoder.encode(request), reader)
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
