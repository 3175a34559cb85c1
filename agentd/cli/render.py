"""Events and results as lines for a person."""

import json

from agentd.cli.approvals import is_only_a_command
from agentd.cli.terminal import one_line
from agentd.client._wire import Json

_MAIN_ARGUMENTS = ("command", "pattern", "path", "question", "url")
_AFTER_FAILURE = {"compact": "compacting", "fallback": "falling back"}


def describe_call(name: str, arguments: Json) -> str:
    return one_line(f"{name} {gist_of(name, arguments)}")


def gist_of(name: str, arguments: Json) -> str:
    """What a person would want to know of a call's arguments."""
    if name == "agent" and isinstance(tasks := arguments.get("tasks"), list):
        labels = ", ".join(_label(task) for task in tasks)
        count = f"{len(tasks)} tasks: " if len(tasks) > 1 else ""
        return f"{'in the background, ' if arguments.get('background') else ''}{count}{labels}"
    if name == "call_agent" and {"agent", "prompt"} <= arguments.keys():
        return f"{arguments['agent']}: {arguments['prompt']}"
    main = next((arguments[key] for key in _MAIN_ARGUMENTS if isinstance(arguments.get(key), str)), None)
    if main is not None and isinstance(arguments.get("args"), list):
        main = " ".join((main, *map(str, arguments["args"])))
    return json.dumps(arguments, ensure_ascii=False) if main is None else main


def _label(task: object) -> str:
    return one_line(str((task.get("label") or task.get("prompt")) if isinstance(task, dict) else task), 60)


def _parked(request: Json, who: str = "") -> list[str]:
    """A summary must say that it is one: in one row, a command's second line can pass for a comment."""
    call = "the plan" if request["kind"] == "plan" else describe_call(request["tool"], request["arguments"])
    if request["kind"] == "question":
        how = f"waits for `agentd answer {request['approval_id']}`"
    elif is_only_a_command(request, call):
        how = f"waits for `agentd approve {request['approval_id']}`"
    else:
        how = (
            f"only a summary: read it in `agentd approvals` before `agentd approve {request['approval_id']}`"
        )
    return [f"? {who}{call}", f"  {how}"]


def text_of(message: Json) -> str:
    return "".join(part["text"] for part in message["parts"] if part["type"] == "text")


def summary(result: Json) -> str:
    """Empty if a display has marked the result as summed up already."""
    if result.get("summed_up"):
        return ""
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


def _decided(label: str, decision: Json) -> str:
    if decision["decision"] == "allow":
        return f"+ [{label}] allowed by {decision['by']}"
    return one_line(f"x [{label}] denied by {decision['by']}: {decision['message']}".removesuffix(": "), 300)


class Narrator:
    """Tells what a turn is doing. It remembers the last reply's calls, which later events refer to."""

    def __init__(self) -> None:
        self._calls: dict[str, str] = {}
        self._refused: set[str] = set()
        self._children: dict[str, str] = {}
        self._askers: dict[str, str] = {}
        self._paused = False  # for a person or a child, so that going on is no news

    def lines(self, event: Json) -> list[str]:
        data = event["data"]
        match event["type"]:
            case "model.replied":
                return self._replied(data["message"])
            case "model.failed" if data["next"] != "give_up":
                then = (
                    _AFTER_FAILURE.get(data["next"])
                    or f"retrying in {round(data['wait'], 1) or data['wait']:g} s"
                )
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
                return _parked(data)
            case "child.started" | "child.ended" | "child.asked" | "child.answered":
                return self._of_child(event["type"], data)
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
            case "turn.parked" | "turn.waiting":
                self._paused = data.get("attended", True)
            case "turn.resumed":
                expected, self._paused = self._paused, False
                return [] if expected else ["resumed"]
        return []

    def _of_child(self, kind: str, data: Json) -> list[str]:
        match kind:
            case "child.started":
                label = self._children[data["child_turn"]] = one_line(data["label"], 60)
                where = " in the background" if data["background"] else ""
                return [f"  [{label}] started{where}, session {data['child_session']}"]
            case "child.ended":
                label = self._children.pop(data["result"]["turn_id"], "a child")
                return [f"  [{label}] {one_line(summary(data['result']), 400)}"]
            case "child.asked":
                asked = data["request"]
                label = self._askers[asked["approval_id"]] = one_line(data["label"], 60)
                return [] if asked["attended"] else _parked(asked, f"[{label}] ")
            case "child.answered":
                label = self._askers.pop(data["approval_id"], "a child")
                return [_decided(label, data["decision"])] if data["decision"] else []
        return []

    def _call(self, data: Json) -> str:
        return self._calls.get(data["call_id"], "a call")  # a steer can join after the reply that made it

    def _replied(self, message: Json) -> list[str]:
        calls = [part for part in message["parts"] if part["type"] == "tool_call"]
        self._calls = {call["id"]: describe_call(call["name"], call["arguments"]) for call in calls}
        self._refused.clear()
        remark = one_line(text_of(message), 300)
        return [f"- {remark}"] if calls and remark else []
