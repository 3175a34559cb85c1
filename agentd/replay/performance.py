"""A whole replay: which turns run, in which order, in which directory."""

import os
from collections.abc import Callable, Sequence

import anyio
from anyio import to_thread

from agentd.replay.director import DirectedStage, Director
from agentd.replay.findings import Replayed
from agentd.replay.likeness import Likeness
from agentd.replay.recording import RecordedTurn
from agentd.replay.terms import is_within, moved_to, root_of, settings_for
from agentd.service.permissions import permitted_mode
from agentd.service.service import Service
from ports.errors import UsageError
from ports.events import ChildStarted, TurnAccepted
from ports.journal import Submission
from ports.messages import Text, UserMessage
from ports.values import new_id

_NO_PROMPT = UserMessage((Text("Go on."),))


class Performance:
    def __init__(
        self,
        stage: DirectedStage,
        service: Service,
        turns: Sequence[RecordedTurn],
        progress: Callable[[str], None],
    ) -> None:
        """The service's ports must be `staged`."""
        self._stage, self._service, self._turns, self._progress = stage, service, turns, progress
        calls = (call for turn in turns for step in turn.steps for call in step.calls)
        called = {child.child_turn for call in calls for child in call.children}
        self._children = {turn.id: turn for turn in turns if turn.id in called and turn.settings.parent}
        self._leading = [turn for turn in turns if turn.id not in self._children]
        self._cwds = {turn.settings.cwd for turn in self._leading}
        self._sessions: dict[str, str] = {}
        self._likenesses: dict[str, Likeness] = {}

    async def run(self) -> Replayed:
        """Raises UsageError, if it can before anything has run."""
        stage = self._stage
        for turn in self._turns:
            self._check(turn)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._play_all, tasks.cancel_scope)
            await stage.halted.wait()
            tasks.cancel_scope.cancel()
        if isinstance(stage.finding, UsageError):
            raise stage.finding
        return Replayed(stage.terms.cwd, stage.turns, stage.steps, stage.calls, stage.finding, [*stage.notes])

    def _check(self, turn: RecordedTurn) -> None:
        if turn.native:
            raise UsageError(
                f"turn {turn.id} cannot be replayed: the {turn.native} CLI ran tools of its own, which "
                "agentd cannot run again. --policy-only checks the calls that it asked about"
            )
        if turn.fallbacks >= len(turn.settings.models):
            raise UsageError(f"turn {turn.id} has no model for its replies; export it again")
        for mode in {mode for _, mode in turn.modes}:
            try:
                permitted_mode(mode, self._service.settings)
            except UsageError as error:
                raise UsageError(f"turn {turn.id} cannot be replayed: {error}") from None

    async def _play_all(self, scope: anyio.CancelScope) -> None:
        for turn in self._leading:
            await self._play(turn, self._sessions.setdefault(turn.session_id, new_id("session")))
        scope.cancel()

    async def _play_child(self, started: ChildStarted) -> None:
        turn = self._children.pop(started.child_turn, None)
        if turn and not (turn.settings.parent and turn.settings.parent.worktree):
            await self._play(turn, new_id("session"))
        else:
            why = "it had a worktree of its own" if turn else f"the export lacks {started.child_session}"
            self._stage.note(f"the agent {started.label!r} was not run, as {why}: its report stands in")

    async def _play(self, turn: RecordedTurn, session_id: str) -> None:
        stage = self._stage
        await stage.hold_if_halted()
        try:
            if turn.steps:
                await self._direct(turn, session_id)
        except UsageError as error:
            stage.halt(UsageError(f"turn {turn.id} cannot be replayed: {error}"))
        await stage.hold_if_halted()
        stage.turns += 1
        status = turn.result.status if turn.result else "unfinished"
        self._progress(f"turn {turn.id}: {status}, as recorded")

    async def _direct(self, turn: RecordedTurn, session_id: str) -> None:
        stage, service, terms = self._stage, self._service, self._stage.terms
        root = root_of(turn, self._cwds)
        likeness = self._likenesses.setdefault(root, Likeness(root, terms.cwd, terms.ignored))
        within = moved_to(terms.cwd, turn, root)
        if not is_within(cwd := await to_thread.run_sync(os.path.realpath, within), terms.cwd):
            raise UsageError(f"its directory, {within}, leads out of {terms.cwd}")
        settings = await settings_for(service, turn, cwd, turn.settings.mode, terms.env)
        if settings.schema is not None:
            await service.ports.answers.check_schema(settings.schema)
        for notice in settings.bounds.notices:
            stage.note(notice)
        if turn.inherits:
            stage.note(
                f"session {turn.session_id} is a fork, or was given a history. The calls in that are not "
                "run, so it needs the files as they left them"
            )
        for name in sorted(set(turn.settings.granted).difference(terms.env)):
            stage.note(f"the recorded commands had the variable {name}; --env {name} passes yours")
        director = Director(stage, service, turn, likeness, session_id, self._play_child)
        stage.directors[director.id] = director
        accepted = TurnAccepted(director.id, turn.prompt if turn.prompt.parts else _NO_PROMPT, settings)
        grants = {name: terms.env[name] for name in settings.granted}
        await service.ports.journal.submit(Submission(session_id, accepted, "", grants))
        await director.see_through()
