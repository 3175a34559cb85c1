"""The model port, served by a CLI."""

import dataclasses
from collections.abc import Mapping, Sequence

import anyio
from anyio import to_thread
from msgspec.structs import replace

from adapters.vendors import home
from adapters.vendors.account import Accounts
from adapters.vendors.accounts.catalogue import context_window
from adapters.vendors.bookmark import Bookmark, digest_of
from adapters.vendors.capabilities import check_scene, check_settings, lacks, model_and_variant, parse_choice
from adapters.vendors.dialogue import Dialogue
from adapters.vendors.identity import Identity, load_identity
from adapters.vendors.installation import find_installation
from adapters.vendors.launch import Backend, Launch
from adapters.vendors.live import LiveRuns
from adapters.vendors.retelling import afresh, retell
from adapters.vendors.run import Run
from ports.activity import Activity
from ports.errors import UsageError
from ports.model import ModelError, ModelInfo, ModelRequest, OnDelta, Reply
from ports.providers import ModelSettings
from ports.usage import Usage
from ports.values import new_id

_MOST_STARTS = 16  # in one attempt, as accounts run out
_ELSEWHERE = (
    "Your tools come from the MCP server `agentd`, and work in {cwd}. "
    "Disregard any other working directory or sandbox that you are told of."
)


class VendorModel:
    def __init__(
        self, backend: Backend, models: Mapping[str, ModelSettings], accounts: Accounts, live: LiveRuns
    ) -> None:
        self._backend, self._models, self._accounts, self._live = backend, models, accounts, live

    async def describe(self, name: str, cwd: str) -> ModelInfo:
        backend, cli = self._backend, self._backend.cli
        choice = parse_choice(cli, name)
        check_settings(cli, backend.settings)
        self._check_guards()
        await to_thread.run_sync(find_installation, cli, backend.settings, backend.environ)
        await to_thread.run_sync(load_identity, backend.settings.identity, backend.environ)
        window = (self._models.get(choice.name) or ModelSettings()).context_window
        return ModelInfo(
            choice,
            priced=False,
            context_window=window or context_window(cli, model_and_variant(cli, choice)[0]),
            keeps_context=True,
            takes_steers=cli.takes_steers,
            lacks=lacks(cli, backend.settings, await backend.sandbox.status()),
        )

    async def reply(self, request: ModelRequest, on_delta: OnDelta) -> Reply:
        backend = self._backend
        key = request.scene.session_id if request.scene else new_id("once")
        try:
            check_settings(backend.cli, backend.settings)
            self._check_guards()
            check_scene(backend.cli, backend.settings, await backend.sandbox.status(), request.scene)
            reply = await self._reply(key, request, on_delta)
        except BaseException as error:
            await self._end(key, request)
            if isinstance(error, UsageError):
                raise ModelError("bad_request", str(error)) from None
            raise
        if not reply.message.calls:
            await self._end(key, request)
        return reply

    def _check_guards(self) -> None:
        backend, cli = self._backend, self._backend.cli
        if backend.is_guarded and backend.settings.has_own_tools and cli.native_tools is None:
            raise UsageError(
                f"{cli.name} cannot ask before it acts, so it cannot keep plug-ins' policies or hooks"
            )

    async def _reply(self, key: str, request: ModelRequest, on_delta: OnDelta) -> Reply:
        spent: list[Usage] = []  # by runs that gave this step no reply
        dialogue = self._live.of(key)
        if dialogue and dialogue.can_take(request, self._backend.settings):
            await dialogue.hand_over(request)
        else:
            spent += [dialogue.unbilled()] if dialogue else []
            dialogue = await self._start(key, request, Bookmark.of(request.kept, request.messages))
        try:
            for _ in range(_MOST_STARTS):
                try:
                    reply = await dialogue.step(request, on_delta)
                except ModelError as error:
                    spent.append(dialogue.unbilled())
                    if not (mark := await self._way_on(dialogue, request, error)):
                        raise
                else:
                    if reply.message.calls or not dialogue.mark.queued:
                        return replace(reply, usage=_total([*spent, reply.usage]) or reply.usage)
                    spent.append(reply.usage)
                    await _report(request, Activity("text", reply.message.text))
                    on_delta("text", "\n\n")
                    mark = dialogue.mark
                dialogue = await self._start(key, request, mark)
            raise ModelError("quota", f"{request.model.name}: {_MOST_STARTS} accounts in a row were spent")
        except ModelError as error:
            error.usage = _total(spent)
            raise

    async def _way_on(self, failed: Dialogue, request: ModelRequest, error: ModelError) -> Bookmark | None:
        """Where to start again at once, if that can help."""
        launch, cli = failed.run.launch, self._backend.cli
        if error.kind in ("quota", "rate_limit"):
            if not await self._accounts.spent(cli, request.model, launch.account, error):
                return None
            mark, notice = failed.mark, f"the account {launch.account.name} is spent, so the next takes over"
        elif launch.resume and not failed.has_session and cli.lost_session(str(error)):
            mark, notice = (
                afresh(request.messages, failed.mark),
                f"{cli.name} has lost its session, so the history is retold in a new one",
            )
        else:
            return None
        await _report(request, Activity("notice", notice))
        return mark

    async def _start(self, key: str, request: ModelRequest, mark: Bookmark) -> Dialogue:
        backend, cli = self._backend, self._backend.cli
        await self._live.end(key)
        folders, identity, has_state = await to_thread.run_sync(self._look, key, request)
        mark = mark if has_state else afresh(request.messages, mark)  # it was imported, or on another host
        system = self._system(request, identity)
        prompt = retell(request.messages, mark, cli.name)
        if mark.seen and not cli.rereads_system and mark.system != digest_of(system):
            changed = (
                f"Your instructions have changed. They are now:\n<instructions>\n{system}\n</instructions>"
            )
            prompt = dataclasses.replace(prompt, text=f"{changed}\n\n{prompt.text}")
        if prompt.images and not cli.takes_images:
            if request.scene is None:
                raise UsageError(f"{cli.name} takes only text, so it cannot look at an image")
            prompt = dataclasses.replace(prompt, text=f"{prompt.text}\n\n[Images are left out.]", images=())
        account = await self._accounts.choose(cli, request.model)
        launch = Launch(backend, request, folders, account, identity, system, prompt, mark.session)
        before = mark.counted_before(request.scene.turn_id if request.scene else None)
        dialogue = Dialogue(Run(launch, before), mark)
        self._live.start(key, dialogue)
        return dialogue

    def _look(self, key: str, request: ModelRequest) -> tuple[home.Folders, Identity, bool]:
        backend, scene = self._backend, request.scene
        folders = home.Folders(home.session_folder(backend.agentd_home, key) / backend.cli.name)
        if scene is None:
            identity = Identity()
        elif scene.agent:  # its instructions are in the system prompt already
            identity = Identity(scene.agent.place.name, scene.agent.place.name)
        else:
            identity = load_identity(backend.settings.identity, backend.environ)
        return folders, identity, folders.home.is_dir()

    def _system(self, request: ModelRequest, identity: Identity) -> str:
        scene, sections = request.scene, [request.system, identity.body]
        if scene and request.tools and self._backend.settings.tools == "lent":
            sections.append(_ELSEWHERE.format(cwd=scene.rules.workspace.root))
        return "\n\n".join(filter(None, sections))

    async def _end(self, key: str, request: ModelRequest) -> None:
        with anyio.CancelScope(shield=True):
            await (self._live.end(key) if request.scene else self._live.forget(key))


async def _report(request: ModelRequest, activity: Activity) -> None:
    if request.report:
        await request.report(activity, None)


def _total(spent: Sequence[Usage]) -> Usage | None:
    counted = [usage for usage in spent if usage != Usage()]
    return sum(counted[1:], counted[0]) if counted else None
