"""generateContent requests."""

from adapters.models.efforts import LEVELS, THINKING_BUDGETS, between, generation
from adapters.models.encoder import Encoder, images_as_user_parts, is_blank
from adapters.models.gemini.signatures import PLACEHOLDER_SIGNATURE, demands_signatures
from adapters.models.identifiers import wire_name
from adapters.models.target import Target
from ports.messages import AssistantMessage, Image, Opaque, Reasoning, ReplyPart, Text, ToolCall, ToolResult
from ports.model import ModelRequest
from ports.model_choice import Effort
from ports.tools import ToolSpec
from ports.values import JsonObject

_MAX_FLASH_BUDGET = 24576


class GeminiEncoder(Encoder):
    messages_field = "contents"

    def __init__(self, target: Target, request: ModelRequest) -> None:
        super().__init__(target, request)
        self._recent = demands_signatures(target.model)
        thinking = target.settings.thinking
        self._budgeted = thinking == "budget" if thinking else not self._recent
        self._levels = LEVELS if self._budgeted else _thinking_levels(target.model)
        if (generation("gemini", target.model) or (3, 0)) < (2, 5) and not thinking:
            self._levels = ()
        self._id_fields: dict[str, JsonObject] = {}

    def _preamble(self, system: str, tools: list[ToolSpec]) -> JsonObject:
        declarations = [
            {"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.parameters}
            for tool in tools
        ]
        return {
            "tools": declarations and [{"functionDeclarations": declarations}],
            "systemInstruction": system and {"parts": [{"text": system}]},
        }

    def _options(self, request: ModelRequest) -> JsonObject:
        config: JsonObject = {}
        if limit := self._target.settings.max_output_tokens:
            config["maxOutputTokens"] = limit
        if effort := self._effort(request, self._levels):
            config["thinkingConfig"] = {"includeThoughts": True, **self._thinking(effort)}
        return {"generationConfig": config} if config else {}

    def _thinking(self, effort: Effort) -> JsonObject:
        if not self._budgeted:
            return {"thinkingLevel": "XHIGH" if effort == "max" else effort.upper()}
        budget = THINKING_BUDGETS[effort]
        return {"thinkingBudget": budget if "pro" in self._target.model else min(budget, _MAX_FLASH_BUDGET)}

    def _add_user(self, parts: list[Text | Image]) -> None:
        self._transcript.add({"role": "user", "parts": [_part(part) for part in parts]})

    def _add_results(self, results: list[ToolResult]) -> None:
        parts = []
        for result in results:
            response = {
                **self._id_fields.pop(result.call_id),
                "name": wire_name(result.name),
                "response": {"error" if result.is_error else "output": result.text},
            }
            if result.images and self._recent:
                response["parts"] = [_part(image) for image in result.images]
            parts.append({"functionResponse": response})
        self._transcript.add({"role": "user", "parts": parts})
        if not self._recent and (images := images_as_user_parts(results)):
            self._add_user(images)

    def _add_reply(self, reply: AssistantMessage, *, signed: bool) -> None:
        own = reply.origin == self._origin
        parts = [found for part in reply.parts if (found := self._reply_part(part, signed=signed, own=own))]
        first_call = next((part for part in parts if "functionCall" in part), None)
        if first_call and self._recent:
            first_call.setdefault("thoughtSignature", PLACEHOLDER_SIGNATURE)
        last = self._transcript.last
        if last.get("role") == "model":  # calls must directly follow a user turn
            self._transcript.replace_last({"role": "model", "parts": last["parts"] + parts})
        else:
            self._transcript.add({"role": "model", "parts": parts})

    def _reply_part(self, part: ReplyPart, *, signed: bool, own: bool) -> JsonObject | None:
        native = part.native if signed and part.native else {}
        match part:
            case ToolCall():
                id_field = {} if own and not part.wire_id else {"id": self._ids.assign(part)}
                self._id_fields[part.id] = id_field
                call = {**id_field, "name": wire_name(part.name), "args": part.arguments}
                return {"functionCall": call, **native}
            case Text() if native or not is_blank(part):
                return {"text": part.text, **native}
            case Reasoning() if native:
                return {"text": part.text, "thought": True, **native}
            case Opaque():
                return native
        return None


def _thinking_levels(model: str) -> tuple[Effort, ...]:
    first_of_three = generation("gemini", model) == (3, 0)
    if first_of_three and "pro" in model:
        return ("low", "high")
    return between("minimal" if first_of_three or "lite" in model else "low", "high")


def _part(part: Text | Image) -> JsonObject:
    if isinstance(part, Text):
        return {"text": part.text}
    return {"inlineData": {"mimeType": part.media_type, "data": part.data}}
