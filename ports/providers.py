"""The `[providers.*]`, `[models.*]` and `[judge]` tables of the config, as adapters receive them."""

from typing import Literal, TypeAlias

from pydantic import JsonValue, NonNegativeFloat, PositiveFloat, PositiveInt

from ports.model_choice import Effort
from ports.tables import Table

Api: TypeAlias = Literal["openai-chat", "openai-responses", "anthropic", "gemini"]
CallIdStyle: TypeAlias = Literal["any", "plain", "nine"]


class ProviderSettings(Table):
    """A key that is left out keeps its built-in value, or the one that suits the base URL's host."""

    api: Api | None = None
    base_url: str | None = None
    api_key_env: str | None = None  # "" makes a built-in provider keyless
    api_key_header: str | None = None  # carries the bare key, in place of the API's usual header
    max_concurrent: PositiveInt | None = None  # requests from this process
    idle_timeout: PositiveFloat = 300
    request_timeout: PositiveFloat | None = None  # for a whole reply
    headers: dict[str, str] = {}
    extra_body: dict[str, JsonValue] = {}
    priced_as: str | None = None  # a genai-prices provider id; "" for none
    cache_ttl: Literal["5m", "1h", "off"] | None = None
    prompt_cache_key: bool = False

    # The ways in which openai-chat servers differ.
    reasoning_field: Literal["auto", "reasoning_content", "reasoning", "reasoning_details", "none"] = "auto"
    reasoning_text_field: str | None = None  # a name of the server's own, read and written
    reasoning_details: bool | None = None  # whether OpenRouter's blocks go back, whatever the field
    reasoning_replay: Literal["native", "think_tags", "omit"] = "native"
    call_ids: CallIdStyle = "any"
    max_tokens_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    effort_field: Literal["reasoning_effort", "reasoning"] = "reasoning_effort"
    stream_usage: bool = True
    alternate_roles: bool = False
    merge_user_messages: bool = False


class ModelSettings(Table):
    context_window: PositiveInt | None = None
    max_output_tokens: PositiveInt | None = None
    images: bool = True
    image_side: PositiveInt | None = None  # pixels
    efforts: tuple[Effort, ...] = ()  # the levels that the model accepts, where its name does not tell
    thinking: Literal["adaptive", "budget"] | None = None
    thinking_budget: PositiveInt | None = None  # tokens, in place of the effort's, on `anthropic`
    system_role: Literal["system", "developer", "user"] | None = None
    extra_body: dict[str, JsonValue] = {}

    # US dollars for a million tokens.
    input_price: NonNegativeFloat | None = None
    output_price: NonNegativeFloat | None = None
    cache_read_price: NonNegativeFloat | None = None
    cache_write_price: NonNegativeFloat | None = None


class JudgeSettings(Table):
    model: str | None = None  # by default, the session's
    on_error: Literal["deny", "allow"] = "deny"
    timeout: PositiveFloat = 30
    max_action_chars: PositiveInt = 30_000
    instructions: str = ""  # the operator's, added to the judge's own
