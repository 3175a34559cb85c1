"""Where a compatible server's errors differ from OpenAI's. None means that they do not."""

from agentd.testing.failure import Cause, Failure
from agentd.testing.flavors import Flavor
from agentd.testing.gemini import errors as google
from agentd.testing.openai_shared import error_object
from agentd.testing.request import Request
from agentd.testing.shape import Misshapen, dotted
from ports.script import ScriptedReply, tokens_in


def misshapen(error: Misshapen, flavor: Flavor) -> Failure | None:
    place = dotted(error.path)
    if error.problem == "unknown" and flavor.errors == "mistral":
        return Failure(f"{place}: Extra inputs are not permitted", 422, "extra_forbidden")
    if error.problem == "unknown" and flavor.errors == "groq":
        return Failure(f"'{place}': property '{error.path[-1]}' is unsupported")
    return google.misshapen(error) if flavor.errors == "google" else None


def failure(cause: Cause, request: Request, window: int, flavor: Flavor) -> Failure | None:
    match flavor.errors, cause:
        case "google", _:
            return google.failure(cause, request, window)
        case "openrouter", "quota":
            return Failure("Insufficient credits.", 402)
        case "llama.cpp", "overflow":
            sizes = {"n_prompt_tokens": tokens_in(request.size), "n_ctx": window}
            message = "the request exceeds the available context size, try increasing it"
            return Failure(message, extra={"type": "exceed_context_size_error", **sizes})
    return None


def tool_use_failed(reply: ScriptedReply) -> Failure:
    generation = reply.calls[0].arguments_json if reply.calls else '{"name": "'
    message = "Failed to call a function. See 'failed_generation' for more details."
    return Failure(message, code="tool_use_failed", extra={"failed_generation": generation})


def body(failure: Failure, flavor: Flavor) -> object:
    error = error_object(failure)
    match flavor.errors:
        case "google":
            return [google.body(failure)]
        case "mistral":
            return {"object": "error", **error}
        case "openrouter" | "llama.cpp" if failure.code != "tool_use_failed":
            return {"error": {"code": failure.status, "message": failure.message, **failure.extra}}
    return {"error": error}
