"""Which encoder and reader speak each API."""

from adapters.models.anthropic.request import AnthropicEncoder
from adapters.models.anthropic.stream import AnthropicReader
from adapters.models.chat.request import ChatEncoder
from adapters.models.chat.stream import ChatReader
from adapters.models.encoder import Encoder
from adapters.models.gemini.request import GeminiEncoder
from adapters.models.gemini.stream import GeminiReader
from adapters.models.reader import Reader
from adapters.models.responses.request import ResponsesEncoder
from adapters.models.responses.stream import ResponsesReader
from ports.providers import Api

DIALECTS: dict[Api, tuple[type[Encoder], type[Reader]]] = {
    "openai-chat": (ChatEncoder, ChatReader),
    "openai-responses": (ResponsesEncoder, ResponsesReader),
    "anthropic": (AnthropicEncoder, AnthropicReader),
    "gemini": (GeminiEncoder, GeminiReader),
}
