"""The adapters that hold processes, connections or files, and so outlive a reload."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

import msgspec
from msgspec import Struct

from adapters.background.feature import Background
from adapters.lineage.descendants import open_lineage
from adapters.lineage.nested import MaybeNested
from adapters.mcp.servers import check_settings as check_mcp_settings
from adapters.media.converter import ChildMedia
from adapters.sandbox.leftovers import reap_leftovers
from adapters.spool import open_spool
from agentd.container.a2a import Peers, check_peers, open_peers
from agentd.container.background import open_background
from agentd.container.journal import Member, Store
from agentd.container.mcp import McpServers, open_mcp
from agentd.container.notifications import check_notifications
from agentd.container.schedules import check_schedules
from agentd.container.snapshots import WorkspaceSnapshots, open_snapshots
from agentd.container.telemetry import Telemetry, check_telemetry, open_telemetry
from agentd.container.vendors import Vendors, open_vendors
from agentd.container.versions import FolderVersions, open_versions
from agentd.settings import Settings
from ports.blobs import Blobs
from ports.journal import Journal
from ports.lineage import Lineage
from ports.media import Media
from ports.model import Model
from ports.records import Record
from ports.sandbox import Sandbox
from ports.spool import Spool

DELETED = "session-deleted"  # a topic of the relay


class Lasting(Struct, frozen=True):
    home: Path
    journal: Journal
    member: Member | None
    blobs: Blobs | None
    spool: Spool
    lineage: Lineage
    media: Media
    background: Background
    vendors: Vendors
    mcp: McpServers
    peers: Peers
    telemetry: Telemetry
    versions: FolderVersions
    snapshots: WorkspaceSnapshots

    def configure(
        self,
        settings: Settings,
        environ: Mapping[str, str],
        sandbox: Sandbox,
        unconfined: Sandbox,
        model: Model,
    ) -> None:
        """The settings must have passed `check_lasting`."""
        self.telemetry.configure(settings, environ)
        self.peers.configure(settings, environ)
        self.versions.configure(settings, environ)
        self.snapshots.configure(settings)
        self.mcp.configure(settings.mcp, environ, sandbox, unconfined, self.media, model)

    def observe(self, session_id: str, record: Record) -> None:
        for observer in (
            self.background,
            self.vendors,
            self.peers,
            self.telemetry,
            self.versions,
            self.snapshots,
        ):
            observer.observe(session_id, record)

    async def forget(self, session_id: str) -> None:
        if self.member:  # for the workers of other hosts
            self.member.relay.send(DELETED, msgspec.json.encode(session_id))
        await self.forget_here(session_id)

    async def forget_here(self, session_id: str) -> None:
        for holder in (self.background, self.vendors, self.peers, self.snapshots):
            await holder.forget(session_id)


def check_lasting(settings: Settings, environ: Mapping[str, str]) -> None:
    """Raises UsageError. It changes nothing."""
    check_mcp_settings(settings.mcp)
    check_peers(settings)
    check_schedules(settings)
    check_notifications(settings, environ)
    check_telemetry(settings, environ)


@asynccontextmanager
async def open_lasting(
    home: Path, store: Store, in_force: Callable[[], Settings], *, as_daemon: bool, adopt_orphans: bool
) -> AsyncIterator[Lasting]:
    journal, media = store.journal, ChildMedia()
    async with (
        open_telemetry(journal, as_daemon=as_daemon) as telemetry,
        open_spool(home / "output", store.tails) as spool,
        open_lineage(adopt_orphans=adopt_orphans) as lineage,
        open_background(journal, media, lambda: in_force().background) as background,
        open_vendors(home) as vendors,
        open_mcp(home) as mcp,
        open_peers(journal, home, as_daemon=as_daemon) as peers,
        open_versions(journal, home) as versions,
        open_snapshots(journal, home) as snapshots,
    ):
        await reap_leftovers(home)
        lineage = lineage if as_daemon else MaybeNested(lineage, home)
        yield Lasting(
            home,
            journal,
            store.member,
            store.blobs,
            spool,
            lineage,
            media,
            background,
            vendors,
            mcp,
            peers,
            telemetry,
            versions,
            snapshots,
        )
