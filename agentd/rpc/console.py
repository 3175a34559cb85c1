"""The methods that let a browser in, and those that tell a front end what to draw and offer."""

from agentd.rpc.peers import Peer
from agentd.rpc.shapes import NoParams, Signature
from agentd.service.console import ConsoleDoor, Invitation, LoginInfo
from agentd.service.requests import Id, Request
from agentd.service.service import Service
from ports.errors import Forbidden, NotFound, UsageError
from ports.modes import MODES, Mode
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


class Choices(Value, frozen=True):
    """Who the caller is, and what the config lets a turn choose."""

    user: str
    may_approve: bool
    mode: Mode
    modes: list[Mode]
    approver: str
    approvers: list[str]
    models: list[str]  # those that the config names
    workspace_roots: list[str] | None


METHODS = {
    "console/login": Signature(NoParams, Invitation),
    "console/list": Signature(NoParams, LoginList),
    "console/revoke": Signature(RevokeParams, LoginList),
    "daemon/machine": Signature(NoParams, Machine),
    "daemon/choices": Signature(NoParams, Choices),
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

    async def daemon_choices(self, params: NoParams) -> Choices:
        settings = self._service.settings
        clients, known = settings.clients, self._service.ports.approvers
        models = filter(None, (settings.model, *settings.fallback_models, *settings.models))
        return Choices(
            self._peer.name,
            self._peer.may_approve,
            settings.policy.mode,
            [mode for mode in MODES if clients.modes is None or mode in clients.modes],
            settings.policy.approver,
            [name for name in known if clients.approvers is None or name in clients.approvers],
            list(dict.fromkeys(models)),
            clients.workspace_roots,
        )

    def _console(self) -> ConsoleDoor:
        if self._service.console is None:
            raise UsageError("the console needs a daemon; start one with `agentd serve`")
        return self._service.console

    def _visible_logins(self) -> list[LoginInfo]:
        peer = self._peer
        return [
            login for login in self._console().logins() if peer.is_operator or login.uid == peer.account.uid
        ]
