"""What the Responses API refuses."""

from agentd.testing.failure import Failure
from agentd.testing.flavors import Flavor
from agentd.testing.openai_shared import (
    check_function,
    check_image_url,
    check_name,
    check_parameters,
    unverifiable_reasoning,
)
from agentd.testing.request import Request
from agentd.testing.responses.items import encrypted_content, issued
from agentd.testing.shape import Node, names

_PARAMETERS = names("""
    input instructions include reasoning text max_output_tokens max_tool_calls previous_response_id
    conversation prompt truncation background background_options context_management access_programs image
    storage_routing
""")
_FIELDS = {
    "message": names("type id status role content phase"),
    "reasoning": names("type id status summary content encrypted_content"),
    "function_call": names("type id status call_id name arguments async caller namespace"),
    "function_call_output": names("type id status call_id output name caller namespace"),
    "item_reference": names("type id"),
}
_HOSTED_ITEMS = ("_call", "_output", "_request", "_response", "_tools", "compaction", "_trigger")
_ID_PREFIXES = {"message": "msg", "reasoning": "rs", "function_call": "fc"}
_INPUT_PARTS = names("input_text input_image input_file input_audio")
_OUTPUT_PARTS = names("output_text refusal")


def check(request: Request, flavor: Flavor) -> None:
    body = Node(request.body)
    check_parameters(body, _PARAMETERS, flavor.parameters, body["reasoning"]["effort"])
    if body["max_output_tokens"]:
        body["max_output_tokens"].integer(16)
    if body["instructions"]:
        body["instructions"].string()
    for included in body["include"]:
        included.string()
    for tool in body["tools"]:
        if tool["type"].string() == "function":
            check_function(tool)
    previous = body["previous_response_id"]
    if previous and not _is_stored(previous.string()):
        message = f"Previous response with id '{previous.value}' not found."
        raise Failure(message, code="previous_response_not_found", param="previous_response_id")
    if isinstance(body["input"].value, str):
        return
    items = [(_checked_type(item), item) for item in body["input"].nonempty_array()]
    stateless = body["store"].value is False
    _check_ids(items, request.model, stateless)
    _check_reasoning_order(items, stateless)
    calls_elsewhere = previous or body["conversation"] or any(kind == "item_reference" for kind, _ in items)
    _check_pairing(items, flavor, bool(calls_elsewhere))


def _is_stored(item_id: str) -> bool:
    item = issued(item_id)
    return item is not None and item.stored


def _checked_type(item: Node) -> str:
    implied = "item_reference" if item["id"] and not item["role"] else "message"
    kind = item["type"].string() if item["type"] else implied
    if kind.endswith(_HOSTED_ITEMS) and kind not in _FIELDS:
        return kind
    item["type"].expect(kind in _FIELDS, f"an item type such as {', '.join(_FIELDS)}")
    item.only(_FIELDS[kind])
    match kind:
        case "message":
            role = item["role"].one_of(("user", "assistant", "system", "developer"))
            _check_content(item["content"], _OUTPUT_PARTS if role == "assistant" else _INPUT_PARTS)
        case "reasoning":
            item["id"].string()
            item["summary"].array()
        case "function_call":
            check_name(item["name"])
            item["arguments"].string()
            item["call_id"].expect(0 < len(item["call_id"].string()) <= 64, "1 to 64 characters")
        case "function_call_output":
            _check_content(item["output"], _INPUT_PARTS)
    return kind


def _check_content(content: Node, part_types: frozenset[str]) -> None:
    for part in () if isinstance(content.value, str) else content.array():
        kind = part["type"].one_of(part_types)
        if kind.endswith("_text"):
            part["text"].string()
        elif kind == "input_image" and not part["file_id"]:
            check_image_url(part["image_url"])


def _check_ids(items: list[tuple[str, Node]], model: str, stateless: bool) -> None:
    seen = set()
    for kind, item in items:
        if not item["id"]:
            continue
        item_id, prefix = item["id"].string(), _ID_PREFIXES.get(kind, "")
        item["id"].expect(item_id.startswith(prefix), f"an ID that begins with '{prefix}'")
        if item_id in seen:
            raise Failure(f"Duplicate item found with id {item_id}.", param="input")
        seen.add(item_id)
        if kind == "reasoning" and item["encrypted_content"]:
            if item["encrypted_content"].value != encrypted_content(model, item_id):
                raise unverifiable_reasoning()
        elif kind in ("reasoning", "item_reference") and (stateless or not _is_stored(item_id)):
            reason = "Items are not persisted when `store` is set to false."
            raise Failure(f"Item with id '{item_id}' not found. {reason}", 404, param="input")


def _check_reasoning_order(items: list[tuple[str, Node]], stateless: bool) -> None:
    reasoned = set()
    for index, (kind, item) in enumerate(items):
        if not (own := issued(item["id"].value)):
            continue
        subject = f"Item '{own}' of type '{kind}' was provided without its required"
        if own.prefix == "rs":
            reasoned.add(own.response)
            if index + 1 == len(items) or not _may_follow(own.response, *items[index + 1], stateless):
                raise Failure(f"{subject} following item.", param="input")
        elif own.reasoned and own.response not in reasoned:
            raise Failure(f"{subject} 'reasoning' item.", param="input")


def _may_follow(response: str, kind: str, item: Node, stateless: bool) -> bool:
    if item["id"]:
        follower = issued(item["id"].value)
        return follower is not None and (follower.response, follower.index) == (response, 1)
    return kind == "function_call" or (stateless and item["role"].value == "assistant")


def _check_pairing(items: list[tuple[str, Node]], flavor: Flavor, calls_elsewhere: bool) -> None:
    unanswered: list[str] = []
    for kind, item in items:
        if kind == "function_call":
            unanswered.append(item["call_id"].value)
        elif kind == "function_call_output":
            if (call_id := item["call_id"].string()) in unanswered:
                unanswered.remove(call_id)
            elif not calls_elsewhere:
                message = f"No tool call found for function call output with call_id {call_id}."
                raise Failure(message, param="input")
        elif unanswered and flavor.unbroken_calls and item["role"].value == "assistant":
            break
    if unanswered:
        raise Failure(f"No tool output found for function call {unanswered[0]}.", param="input")
