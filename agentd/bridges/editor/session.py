"""One of an editor's sessions: its prompts as turns, and its history."""

import anyio
from acp import RequestError, schema
from acp.agent.connection import AgentSideConnection

from agentd.bridges.editor.modes import Modes
from agentd.bridges.editor.permissions import Desk, Permissions
from agentd.bridges.editor.view import View
from agentd.bridges.turns import Followed, Turns
from agentd.client import RpcError
from agentd.client._wire import Json

_BY_ERROR: dict[str, schema.StopReason] = {
    "max_steps": "max_turn_requests",
    "max_tokens": "max_tokens",
    "max_output_tokens": "max_tokens",
    "refusal": "refusal",
}


class Session:
    def __init__(
        self,
        editor: AgentSideConnection,
        abilities: schema.ClientCapabilities,
        turns: Turns,
        session_id: str,
        defaults: Json,
    ) -> None:
        self.id, self._turns, self._backend, self._defaults = session_id, turns, turns.backend, defaults
        self.modes = Modes(turns.backend, session_id, defaults)
        self.remarks: list[str] = []  # for the next prompt: editors drop updates that precede a session's id
        takes_notices = bool(abilities.session and abilities.session.notices)
        self._view = View(editor, session_id, defaults["cwd"], takes_notices=takes_notices)
        takes_forms = bool(abilities.elicitation and abilities.elicitation.form)
        self._desk = Desk(
            editor, turns.backend, self._view, session_id, defaults["cwd"], self.modes.permitted, takes_forms
        )
        self._one_at_a_time = anyio.Lock()
        self._turn: Followed | None = None
        self._cancels = 0

    @property
    def cwd(self) -> str:
        return str(self._defaults["cwd"])

    @property
    def is_busy(self) -> bool:
        return self._one_at_a_time.locked()

    def cancel(self) -> None:
        """The running prompt, and those that wait behind it."""
        self._cancels += 1
        if self._turn:
            self._turn.cancel()

    async def prompt(self, params: Json) -> schema.StopReason:
        cancels = self._cancels
        async with self._one_at_a_time:
            await self._catch_up()
            if cancels != self._cancels:
                return "cancelled"
            result = await self._run(params)
            await self.modes.store()
            return await self._stop_reason(result)

    async def replay(self) -> None:
        """The agent that its last turn ran as goes on with it, unless the command names one."""
        self.modes.take_stored((await self._backend.session(self.id))["session"]["mode"])
        prompts: dict[str, Json] = {}
        after, agent = 0, None
        while (page := await self._backend.events(self.id, after))["events"]:
            after = page["next_after"]
            for event in page["events"]:
                match event["type"], event["data"]:
                    case "turn.accepted", data:
                        prompts[data["turn_id"]], agent = data["prompt"], data["settings"]["agent"]
                        continue
                    case "turn.started", data:
                        self._view.begin_turn(data["turn_id"])
                    case "prompt.delivered", data if data["accepted_as"] in prompts:
                        await self._view.user_said(prompts.pop(data["accepted_as"]))
                    case "message.imported", data:
                        await self._imported(event)
                    case "turn.ended", data if prompts.pop(data["turn_id"], None) is None:
                        await self._view.end_turn()
                        if error := data["result"]["error"]:
                            await self._view.notice(f"{data['result']['status']}: {error['message']}")
                await self._view.hear(event)
        self._defaults["agent"] = self._defaults["agent"] or agent

    async def _imported(self, event: Json) -> None:
        message = event["data"]["message"]
        if message["role"] == "user" and not message.get("hidden"):
            await self._view.user_said(message)
        elif message["role"] == "assistant":
            words = {"parts": [part for part in message["parts"] if part["type"] == "text"]}
            await self._view.hear({"type": "model.replied", "data": {"message": words}})

    async def _catch_up(self) -> None:
        while self.remarks:
            await self._view.notice(self.remarks.pop(0))
        try:
            detail = await self._backend.session(self.id)
        except RpcError as refusal:
            if refusal.kind == "not_found":
                return
            raise
        if self.modes.take_stored(detail["session"]["mode"]):
            await self._view.send(schema.CurrentModeUpdate(current_mode_id=self.modes.current))
        if ahead := next((turn for turn in detail["open_turns"] if turn["status"] != "suspended"), None):
            await self._view.notice(f"waiting behind turn {ahead['turn_id']}, which is {ahead['status']}")

    async def _run(self, params: Json) -> Json:
        permissions = Permissions(self._desk, self.cancel)

        async def hear(item: Json) -> None:
            if self._turn is not turn:  # its request was abandoned, and the view may be the next one's
                return
            if item["type"] == "joined":
                if item["late"]:
                    self._view.story.joined_late()
                await self.modes.store()
                return
            await self._view.hear(item)
            permissions.hear(item)
            if item["type"] == "mode.changed" and self.modes.take(item["data"]["mode"]):
                await self._view.send(schema.CurrentModeUpdate(current_mode_id=self.modes.current))

        request = {**self._defaults, **params, **self.modes.params(self.modes.current)}
        request |= {"session_id": self.id, "deltas": True, "attend": True}
        self._turn = turn = self._turns.start(request, hear, through_parks=True)
        self._view.begin_turn(turn.turn_id)
        try:
            async with anyio.create_task_group() as asking:
                asking.start_soon(permissions.keep_asking)
                await turn.over.wait()
                asking.cancel_scope.cancel()
        finally:
            turn.cancel()  # if the request was abandoned
            self._turn = None
        await self._view.end_turn()
        try:
            return await turn.result()
        except ConnectionError as error:
            fate = f"If the turn is stored, it may go on: `agentd cancel {turn.turn_id}` ends it"
            raise ConnectionError(f"{error}. {fate}") from None

    async def _stop_reason(self, result: Json) -> schema.StopReason:
        """What ACP has no stop reason for is an error, or is said in words."""
        status, error = result["status"], result["error"] or {"kind": "", "message": ""}
        if status == "cancelled":
            return "cancelled"
        if error["kind"] in _BY_ERROR:
            return _BY_ERROR[error["kind"]]
        outcome = f"{status}: {error['message']}".removesuffix(": ")
        if status in ("blocked", "stopped"):
            await self._view.notice(outcome)
        elif status != "completed":
            raise RequestError(-32603, outcome, {"status": status, "kind": error["kind"]})
        return "end_turn"
