"""The `[providers.*]` and `[models.*]` tables of the config, as the model adapters receive them."""

from typing import Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt

Api: TypeAlias = Literal["openai-chat", "openai-responses", "anthropic", "gemini"]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ProviderSettings(Table):
    """For a built-in provider, a key that is left out keeps its built-in value."""

    api: Api | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    idle_timeout: PositiveFloat = 300


class ModelSettings(Table):
    context_window: PositiveInt | None = None
    max_output_tokens: PositiveInt | None = None
