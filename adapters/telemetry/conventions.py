"""The names in a span. The GenAI conventions still change, so no other module spells them."""

import msgspec

from ports.usage import Usage

TURN, CHAT, TOOL, JUDGE, APPROVAL = "invoke_agent", "chat", "execute_tool", "judge", "await_approval"
GEN_AI_OPERATIONS = (TURN, CHAT, TOOL)

SERVICE_NAME, SERVICE_VERSION = "service.name", "service.version"
ERROR_TYPE = "error.type"

OPERATION = "gen_ai.operation.name"
AGENT = "gen_ai.agent.name"
SESSION = "gen_ai.conversation.id"
PROVIDER = "gen_ai.provider.name"
MODEL = "gen_ai.request.model"
FINISH_REASONS = "gen_ai.response.finish_reasons"
FIRST_CHUNK = "gen_ai.response.time_to_first_chunk"
TOOL_NAME = "gen_ai.tool.name"
CALL_ID = "gen_ai.tool.call.id"

# Only with `telemetry.content`.
INPUT, OUTPUT = "gen_ai.input.messages", "gen_ai.output.messages"
ARGUMENTS, RESULT = "gen_ai.tool.call.arguments", "gen_ai.tool.call.result"

TURN_ID = "agentd.turn.id"
STATUS = "agentd.turn.status"
STEPS = "agentd.turn.steps"
MODE = "agentd.mode"
PURPOSE = "agentd.model.purpose"
OUTCOME = "agentd.tool.outcome"
DECISION = "agentd.decision"
APPROVAL_ID = "agentd.approval.id"
APPROVAL_KIND = "agentd.approval.kind"

_PROVIDERS = {"gemini": "gcp.gemini"}
_CONTENT_CHARACTERS = 8000


def of_model(name: str) -> dict[str, str]:
    provider, _, model = name.partition("/")
    return {PROVIDER: _PROVIDERS.get(provider, provider), MODEL: model or provider}


def of_usage(usage: Usage) -> dict[str, float | None]:
    return {
        "gen_ai.usage.input_tokens": usage.input_tokens,
        "gen_ai.usage.cache_read.input_tokens": usage.cached_tokens,
        "gen_ai.usage.output_tokens": usage.output_tokens,
        "gen_ai.usage.reasoning.output_tokens": usage.reasoning_tokens,
        "agentd.usage.cost_usd": usage.cost_usd,
    }


def messages(role: str, text: str, **more: str) -> str:
    message = {"role": role, "parts": [{"type": "text", "content": clipped(text)}], **more}
    return msgspec.json.encode([message]).decode()


def clipped(text: str) -> str:
    return text if len(text) <= _CONTENT_CHARACTERS else f"{text[:_CONTENT_CHARACTERS]}..."
