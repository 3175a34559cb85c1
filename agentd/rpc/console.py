"""The methods that let a browser in, and those that tell a front end what to draw and offer."""

from msgspec.structs import asdict

from agentd.config import check_assumptions
from agentd.rpc.peers import Peer
from agentd.rpc.shapes import NoParams, Signature
from agentd.service.choices import Choices
from agentd.service.console import ConsoleDoor, Invitation, LoginInfo
from agentd.service.requests import Id, Request, TurnRequest
from agentd.service.service import Service
from ports.errors import Forbidden, NotFound, UsageError
from ports.values import Value
from states.table import EDGES, State


class LoginList(Value, frozen=True):
    logins: list[LoginInfo]


class RevokeParams(Request, frozen=True):
    login_id: Id | None = None  # by default all that the caller can list, and unused URLs too


class MachineEdge(Value, frozen=True):
    sources: list[str]
    trigger: str
    target: str
    guard: str | None


class Machine(Value, frozen=True):
    states: list[str]
    edges: list[MachineEdge]


class ChoicesParams(Request, frozen=True):
    """With a `cwd`, the answer is for a turn that is started there with the rest."""

    cwd: str | None = None
    agent: str | None = None
    model: str | None = None
    mode: str | None = None
    approver: str | None = None
    assume: dict[str, str] = {}


class CallersChoices(Choices, frozen=True):
    user: str
    may_approve: bool


METHODS = {
    "console/login": Signature(NoParams, Invitation),
    "console/list": Signature(NoParams, LoginList),
    "console/revoke": Signature(RevokeParams, LoginList),
    "daemon/machine": Signature(NoParams, Machine),
    "daemon/choices": Signature(ChoicesParams, CallersChoices),
}


class ConsoleMethods:
    _service: Service
    _peer: Peer

    async def console_login(self, params: NoParams) -> Invitation:
        if self._peer.login:  # or a login could outlive both its lifetime and its revocation
            raise Forbidden("a login cannot make another; run `agentd console`")
        return await self._console().invite(self._peer.account, self._peer.name)

    async def console_list(self, params: NoParams) -> LoginList:
        return LoginList(self._visible_logins())

    async def console_revoke(self, params: RevokeParams) -> LoginList:
        logins = [login for login in self._visible_logins() if params.login_id in (None, login.login_id)]
        if params.login_id is None:
            self._console().withdraw_invitations(None if self._peer.is_operator else self._peer.account.uid)
        elif not logins:
            raise NotFound(f"there is no login {params.login_id!r}; `agentd console --list` shows them")
        await self._console().revoke([login.login_id for login in logins])
        return LoginList(logins)

    async def daemon_machine(self, params: NoParams) -> Machine:
        edges = [
            MachineEdge([*sources], trigger, target, guard.__name__ if guard else None)
            for sources, trigger, target, guard in EDGES
        ]
        return Machine([*State], edges)

    async def daemon_choices(self, params: ChoicesParams) -> CallersChoices:
        check_assumptions(self._service.settings, params.assume)
        request = None
        if params.cwd is not None:
            request = TurnRequest(
                "",
                params.cwd,
                agent=params.agent,
                model=params.model,
                mode=params.mode,
                approver=params.approver,
            )
        elif params.agent or params.model or params.mode or params.approver:
            raise UsageError("daemon/choices: agent, model, mode and approver need a cwd")
        choices = await self._service.choices(request)
        return CallersChoices(**asdict(choices), user=self._peer.name, may_approve=self._peer.may_approve)

    def _console(self) -> ConsoleDoor:
        if self._service.console is None:
            raise UsageError("the console needs a daemon; start one with `agentd serve`")
        return self._service.console

    def _visible_logins(self) -> list[LoginInfo]:
        peer = self._peer
        return [
            login for login in self._console().logins() if peer.is_operator or login.uid == peer.account.uid
        ]
