"""Remote agents, as the parts that plug into the loop."""

from collections.abc import Sequence
from pathlib import Path

from anyio.abc import TaskGroup

from adapters.a2a.dispatcher import Dispatcher
from adapters.a2a.hooks import PendingTasks
from adapters.a2a.records import Records
from adapters.a2a.roster import Roster
from adapters.a2a.tools import Query, Reach, Send
from ports import events
from ports.hooks import Hook, Moment
from ports.journal import Journal
from ports.records import Record
from ports.scene import Scene
from ports.tools import Tool


class RemoteAgents:
    def __init__(self, journal: Journal, folder: Path, tasks: TaskGroup) -> None:
        self.roster, self._records = Roster(), Records(folder)
        self.dispatcher = Dispatcher(journal, self._records, self.roster, tasks)
        self._hook = PendingTasks(journal, self.dispatcher, self.roster)

    def tools_for(self, scene: Scene) -> Sequence[Tool]:
        granted = scene.settings.capabilities
        peers = {
            name: peer for name, peer in self.roster.peers.items() if not granted or name in granted.peers
        }
        if not peers or not scene.settings.use_tools:
            return ()
        scene.warnings.extend(filter(None, (peer.problem for peer in peers.values())))
        reach = Reach(peers, self._records)
        return Query(reach), Send(reach, self.dispatcher, self.roster.settings.max_pending)

    def hooks_at(self, moment: Moment) -> Sequence[Hook]:
        return (self._hook,) if self.roster.peers and moment.point in ("pre_session", "post_session") else ()

    def observe(self, session_id: str, record: Record) -> None:
        self._hook.observe(session_id, event := record.event)
        if isinstance(event, events.TurnEnded) and event.result.status == "cancelled":
            self.dispatcher.reconsider(session_id)
