"""What the Gemini API refuses."""

from dataclasses import dataclass

from agentd.testing.failure import Failure
from agentd.testing.gemini import signing
from agentd.testing.gemini.errors import invalid
from agentd.testing.gemini.proto import message, repeated
from agentd.testing.gemini.tools import check_tools
from agentd.testing.images import decoded
from agentd.testing.request import Request
from agentd.testing.shape import Node, names

_PARAMETERS = names("""
    model contents systemInstruction tools toolConfig generationConfig safetySettings cachedContent labels
    serviceTier continuationToken store cacheControl
""")
_GENERATION = names("""
    temperature topP topK candidateCount maxOutputTokens stopSequences presencePenalty frequencyPenalty seed
    logprobs responseLogprobs responseMimeType responseSchema responseJsonSchema responseFormat
    responseModalities mediaResolution speechConfig imageConfig thinkingConfig enableEnhancedCivicAnswers
    audioTranscriptionConfig translationConfig
""")
_LEVELS = names("thinking_level_unspecified minimal low medium high xhigh")
_PART_DATA = names("""
    text inlineData fileData functionCall functionResponse executableCode codeExecutionResult toolCall
    toolResponse
""")
_PART_FIELDS = _PART_DATA | names("""
    thought thoughtSignature mediaResolution mediaProcessing audioTranscription partMetadata videoMetadata
    speechMetadata documentMetadata spreadsheetMetadata audioMetadata imageMetadata
""")
_CONTENT_FIELDS = ("role", "parts")


@dataclass(slots=True)
class _Turn:
    from_model: bool
    parts: list[Node]

    def data(self, field: str) -> list[Node]:
        return [part[field] for part in self.parts if part[field]]


def check(request: Request) -> None:
    body = message(Node(request.body), _PARAMETERS)
    _check_generation(message(body["generationConfig"], _GENERATION))
    check_tools(body["tools"])
    if body["systemInstruction"]:
        _checked_parts(message(body["systemInstruction"], _CONTENT_FIELDS))
    turns = _checked_turns(body["contents"])
    _check_pairing(turns)
    _check_signatures(turns, request.model)


def _check_generation(config: Node) -> None:
    config["temperature"].within(0, 2)
    if config["maxOutputTokens"]:
        config["maxOutputTokens"].integer(1)
    thinking = message(config["thinkingConfig"], ("includeThoughts", "thinkingBudget", "thinkingLevel"))
    budget, level = thinking["thinkingBudget"], thinking["thinkingLevel"]
    if budget and level:
        raise Failure("You can only set only one of thinking budget and thinking level.")
    if budget:
        budget.integer(-1)
    if level:
        Node(level.string().lower(), level.path).one_of(_LEVELS)


def _checked_turns(contents: Node) -> list[_Turn]:
    turns: list[_Turn] = []
    for content in repeated(contents, _CONTENT_FIELDS):
        role = content["role"].value or "user"
        if role not in ("user", "model", "function"):
            raise Failure("Please use a valid role: user, model.")
        parts = _checked_parts(content)
        if role == "model" and turns and turns[-1].from_model:
            turns[-1].parts += parts  # clients may replay each chunk of a stream as a turn
        else:
            turns.append(_Turn(role == "model", parts))
    if not turns:
        raise invalid(contents.path, "contents is not specified")
    return turns


def _checked_parts(content: Node) -> list[Node]:
    if not (parts := repeated(content["parts"], _PART_FIELDS)):
        raise invalid(content["parts"].path, "contents.parts must not be empty.")
    for part in parts:
        _check_part(part)
    return parts


def _check_part(part: Node) -> None:
    kinds = [key for key, value in part.object().items() if key in _PART_DATA and value is not None]
    if len(kinds) > 1 or not (kinds or part["thoughtSignature"]):
        raise invalid(part.path, "required oneof field 'data' must have one initialized field")
    match kinds:
        case ["text"]:
            part["text"].string()
        case ["inlineData"]:
            blob = message(part["inlineData"], ("mimeType", "data", "displayName"))
            blob["mimeType"].expect("/" in blob["mimeType"].string(), "a MIME type")
            if blob["mimeType"].value == "image/gif":
                raise Failure("Unsupported MIME type: image/gif")
            blob["data"].expect(decoded(blob["data"].string()), "base64")
        case ["functionCall"]:
            call = message(part["functionCall"], ("id", "name", "args"))
            call["name"].expect(call["name"].string(), "a name")
            if call["args"]:
                call["args"].object()
        case ["functionResponse"]:
            result = message(
                part["functionResponse"], names("id name response parts willContinue scheduling")
            )
            result["name"].expect(result["name"].string(), "a name")
            result["response"].object()
            for attachment in repeated(result["parts"], ("inlineData", "fileData")):
                _check_part(attachment)


def _check_pairing(turns: list[_Turn]) -> None:
    if turns[0].data("functionCall"):
        after = "a user turn or after a function response turn"
        raise Failure(f"Please ensure that function call turn comes immediately after {after}.")
    calls: list[Node] = []
    for turn in [*turns, _Turn(False, [])]:
        results = turn.data("functionResponse")
        if results and (not calls or turn.from_model):
            raise Failure(
                "Please ensure that function response turn comes immediately after a function call turn."
            )
        if len(results) != len(calls):
            raise Failure(
                "Please ensure that the number of function response parts is equal to the number of "
                "function call parts of the function call turn."
            )
        for call in calls:
            _take_result(call, results)
        calls = turn.data("functionCall")
        if calls and not turn.from_model:
            raise invalid(calls[0].path, "a function call must be in a turn with the role 'model'.")


def _take_result(call: Node, results: list[Node]) -> None:
    for result in results:
        if result["name"].value == call["name"].value and call["id"].value in (None, "", result["id"].value):
            results.remove(result)
            return
    raise invalid(call.path, "no function response has the name and id of this function call.")


def _check_signatures(turns: list[_Turn], model: str) -> None:
    prompts = (index for index, turn in enumerate(turns) if not turn.from_model and turn.data("text"))
    current_turn = max(prompts, default=0)
    for index, turn in enumerate(turns):
        required = index > current_turn
        for part in turn.parts:
            if call := part["functionCall"]:
                identity = [call["name"].value, call["args"].value or {}]
                signing.check(part["thoughtSignature"], model, identity, required=required)
                required = False
            else:
                signing.check(part["thoughtSignature"], model, None, required=False)
