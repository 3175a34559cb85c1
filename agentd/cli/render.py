"""Events and results as lines for a person."""

import json

from agentd.cli.terminal import one_line
from agentd.client._wire import Json

_MAIN_ARGUMENTS = ("command", "pattern", "path", "question", "url")
_AFTER_FAILURE = {"compact": "compacting", "fallback": "falling back"}


def describe_call(name: str, arguments: Json) -> str:
    main = next((arguments[key] for key in _MAIN_ARGUMENTS if isinstance(arguments.get(key), str)), None)
    if main is not None and isinstance(arguments.get("args"), list):
        main = " ".join((main, *map(str, arguments["args"])))
    return one_line(f"{name} {json.dumps(arguments, ensure_ascii=False) if main is None else main}")


def text_of(message: Json) -> str:
    return "".join(part["text"] for part in message["parts"] if part["type"] == "text")


def summary(result: Json) -> str:
    usage, steps = result["usage"], result["steps"]
    facts = [
        f"{steps} step{'' if steps == 1 else 's'}",
        f"{usage['input_tokens']} tokens in ({usage['cached_tokens']} cached), {usage['output_tokens']} out",
    ]
    if usage["cost_usd"] is not None:
        facts.append(f"${usage['cost_usd']:.4f}")
    if result["denials"]:
        facts.append(f"{len(result['denials'])} refused")
    line = f"{result['status']}: {', '.join(facts)}"
    return f"{line}\n  {result['error']['message']}" if result["error"] else line


def _reported(activity: Json) -> list[str]:
    text, indent = one_line(activity.get("text", ""), 300), "  " if activity.get("subagent") else ""
    call = describe_call(activity.get("tool") or "a call", activity.get("arguments") or {})
    match activity["kind"]:
        case "tool_call":
            return [f"{indent}> {call}"]
        case "tool_result" if activity.get("is_error"):
            return [f"{indent}  failed: {text}"]
        case "refusal":
            return [f"{indent}x {call}", f"{indent}  blocked: {text}"]
        case "rate_limit" | "notice":
            return [f"! {text}"]
    return []


class Narrator:
    """Tells what a turn is doing. It remembers the last reply's calls, which later events refer to."""

    def __init__(self) -> None:
        self._calls: dict[str, str] = {}
        self._refused: set[str] = set()
        self._asking = False

    def lines(self, event: Json) -> list[str]:
        data = event["data"]
        match event["type"]:
            case "model.replied":
                return self._replied(data["message"])
            case "model.failed" if data["next"] != "give_up":
                then = _AFTER_FAILURE.get(data["next"]) or f"retrying in {data['wait']:g} s"
                return [f"! {one_line(data['message'], 300)} ({then})"]
            case "tool.decided" if data["verdict"]["outcome"] not in ("allowed", "ask"):
                self._refused.add(data["call_id"])
                verdict = data["verdict"]
                return [
                    f"x {self._call(data)}",
                    f"  {verdict['outcome']}: {one_line(verdict['reason'] or verdict['by'], 400)}",
                ]
            case "tool.decided" if data["verdict"]["by"] == "judge":
                return [f"+ the judge approved: {one_line(data['verdict']['reason'], 300)}"]
            case "approval.requested" if not data["attended"]:
                verb = "answer" if data["kind"] == "question" else "approve"
                return [f"? {self._call(data)}", f"  waits for `agentd {verb} {data['approval_id']}`"]
            case "approval.decided" if data["decision"] == "allow":
                return [
                    f"+ allowed by {data['by']}{' for the session' if data['scope'] == 'session' else ''}"
                ]
            case "turn.accepted":
                return [f"! {notice}" for notice in data["settings"]["bounds"].get("notices", ())]
            case "turn.warned":
                return [f"! {one_line(data['text'], 400)}"]
            case "history.compacted":
                return [f"* compacted, keeping the last {data['kept']} messages"]
            case "compaction.failed" if data["final"]:
                return [f"! not compacted: {one_line(data['message'], 300)}"]
            case "history.cleared":
                return ["* taking in session.jsonl"]
            case "model.reported":
                return _reported(data["activity"])
            case "plan.proposed":
                self._calls[data["call_id"]] = "the plan"
            case "mode.changed":
                return [f"mode {data['mode']}, by {data['by']}"]
            case "hook.ran" if data["report"]["problem"]:
                return [f"! hook {data['name']}: {one_line(data['report']['problem'], 300)}"]
            case "tool.started":
                return [f"> {self._call(data)}"]
            case "tool.finished" if (
                data["result"]["is_error"] and data["result"]["call_id"] not in self._refused
            ):
                lines = data["result"]["text"].strip().split("\n")
                status = lines[-1] if lines[-1].startswith("[") else lines[0]  # a command's comes last
                return [f"  failed: {one_line(status)}"]
            case "answer.refused":
                return [f"! sent back by {data['source']}: {one_line(data['feedback'], 300)}"]
            case "notice.posted":
                return ["* " + one_line(data["text"].partition("\n")[0])]
            case "turn.parked":
                self._asking = data["attended"]
            case "turn.resumed" if not self._asking:
                return ["resumed"]
        return []

    def _call(self, data: Json) -> str:
        return self._calls.get(data["call_id"], "a call")  # a steer can join after the reply that made it

    def _replied(self, message: Json) -> list[str]:
        calls = [part for part in message["parts"] if part["type"] == "tool_call"]
        self._calls = {call["id"]: describe_call(call["name"], call["arguments"]) for call in calls}
        self._refused.clear()
        remark = one_line(text_of(message), 300)
        return [f"- {remark}"] if calls and remark else []
