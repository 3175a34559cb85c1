"""Every key of the config, with its type and default."""

from typing import Annotated, Literal, TypeAlias

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from agentd.console.settings import ConsoleSettings
from agentd.gate_settings import AbsolutePath, HookTable, ProfileTable, ReminderTable, RulesTable
from agentd.http.settings import HttpSettings
from ports.accounts import AccountSettings
from ports.background import BackgroundSettings
from ports.children import SubagentSettings
from ports.cluster import ClusterSettings
from ports.mcp import McpSettings
from ports.media import VisionSettings
from ports.memory import MemorySettings
from ports.modes import Mode
from ports.notifications import NotificationTable
from ports.peers import A2aSettings
from ports.plugins import CustomToolSettings, PluginSettings
from ports.providers import JudgeSettings, ModelSettings, ProviderSettings
from ports.schedules import HeartbeatTable, ScheduleTable
from ports.scratchpad import ScratchpadSettings
from ports.snapshots import SnapshotSettings
from ports.storage import JournalSettings
from ports.tables import Table
from ports.telemetry import TelemetrySettings
from ports.vendors import VendorSettings
from ports.versions import AgentGitSettings
from ports.web import WebSettings

ApproverName: TypeAlias = Literal["prompt", "park", "judge", "block"]
SandboxKind: TypeAlias = Literal["auto", "bubblewrap", "landlock", "off"]
_TEN_YEARS = 3650 * 86400


class LimitSettings(Table):
    max_steps: PositiveInt = 300
    max_tokens: PositiveInt | None = None
    max_cost: PositiveFloat | None = None
    timeout: PositiveFloat | None = None
    max_reworks: NonNegativeInt = 3
    max_concurrent_turns: PositiveInt = 64
    max_open_turns: PositiveInt = 10_000
    max_daily_cost: PositiveFloat | None = None
    max_crashes: PositiveInt = 5
    command_timeout: PositiveFloat | Literal[-1] | None = None
    exclusive_workspaces: bool = False


class AgentSettings(Table):
    max_daily_cost: PositiveFloat | None = None


class CompactionSettings(Table):
    automatic: bool = True
    threshold: Annotated[float, Field(ge=0.1, le=1)] = 0.8


class RetrySettings(Table):
    max_attempts: PositiveInt = 6
    initial_delay: NonNegativeFloat = 0.5
    max_wait: NonNegativeFloat = 120


class PolicySettings(RulesTable):
    mode: Mode = "standard"
    approver: ApproverName = "prompt"
    approval_expiry: Annotated[float, Field(gt=0, le=_TEN_YEARS)] | None = None
    prompt_grace: PositiveFloat = 30


class SandboxSettings(ProfileTable):
    kind: SandboxKind = "auto"


class ClientSettings(Table):
    """What clients may ask for. None permits all."""

    modes: list[Mode] | None = None
    approvers: list[ApproverName] | None = None
    workspace_roots: list[AbsolutePath] | None = None
    approving_users: list[str | int] | None = None


class DaemonSettings(Table):
    socket_group: str | None = None
    stop_grace: Annotated[float, Field(ge=0, le=86400)] = 20
    max_connections: PositiveInt = 4096


class LogSettings(Table):
    level: Literal["debug", "info", "warning", "error"] = "info"


class Settings(BaseSettings):
    """`AGENTD_*` variables beat the constructor's arguments, which stand for the file."""

    model_config = SettingsConfigDict(
        env_prefix="AGENTD_", env_nested_delimiter="__", env_ignore_empty=True, extra="forbid", frozen=True
    )

    model: str | None = None
    fallback_models: list[str] = []
    providers: dict[str, ProviderSettings] = {}
    models: dict[str, ModelSettings] = {}
    limits: LimitSettings = LimitSettings()
    retry: RetrySettings = RetrySettings()
    policy: PolicySettings = PolicySettings()
    judge: JudgeSettings = JudgeSettings()
    sandbox: SandboxSettings = SandboxSettings()
    hooks: list[HookTable] = []
    reminders: list[ReminderTable] = []
    clients: ClientSettings = ClientSettings()
    agents: dict[str, AgentSettings] = {}
    background: BackgroundSettings = BackgroundSettings()
    subagents: SubagentSettings = SubagentSettings()
    schedules: dict[str, ScheduleTable] = {}
    heartbeat: HeartbeatTable | None = None
    notifications: list[NotificationTable] = []
    snapshots: SnapshotSettings = SnapshotSettings()
    agent_git: AgentGitSettings = AgentGitSettings()
    agent_folders: list[AbsolutePath] | None = None
    compaction: CompactionSettings = CompactionSettings()
    memory: MemorySettings = MemorySettings()
    scratchpad: ScratchpadSettings = ScratchpadSettings()
    vision: VisionSettings = VisionSettings()
    web: WebSettings = WebSettings()
    vendors: dict[str, VendorSettings] = {}
    accounts: dict[str, dict[str, AccountSettings]] = {}
    mcp: McpSettings = McpSettings()
    a2a: A2aSettings = A2aSettings()
    tools: dict[str, CustomToolSettings] = {}
    plugins: PluginSettings = PluginSettings()
    telemetry: TelemetrySettings = TelemetrySettings()
    journal: JournalSettings = JournalSettings()
    cluster: ClusterSettings = ClusterSettings()
    daemon: DaemonSettings = DaemonSettings()
    http: HttpSettings = HttpSettings()
    console: ConsoleSettings = ConsoleSettings()
    log: LogSettings = LogSettings()

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings
