"""Every key of the config, with its type and default."""

from typing import Literal

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from ports.providers import ModelSettings, ProviderSettings, Table
from ports.turns import Bounds, Mode


class LimitSettings(Table):
    max_steps: PositiveInt = 300
    max_tokens: PositiveInt | None = None
    max_cost: PositiveFloat | None = None
    timeout: PositiveFloat | None = None
    max_reworks: NonNegativeInt = 3
    max_concurrent_turns: PositiveInt = 64
    max_open_turns: PositiveInt = 10_000


class RetrySettings(Table):
    max_attempts: PositiveInt = 6
    initial_delay: NonNegativeFloat = 0.5
    max_wait: NonNegativeFloat = 120


class PolicySettings(Table):
    mode: Mode = "standard"
    approver: Literal["prompt", "park", "judge", "block"] = "prompt"
    allow: list[str] = []
    ask: list[str] = []
    deny: list[str] = []


class JudgeSettings(Table):
    model: str | None = None
    on_error: Literal["deny", "allow"] = "deny"


class SandboxSettings(Table):
    kind: Literal["auto", "bubblewrap", "off"] = "auto"
    network: bool = False


class DaemonSettings(Table):
    socket_group: str | None = None


class HttpSettings(Table):
    listen: str | None = None
    token_env: str | None = None
    auth: Literal["token", "none"] = "token"
    ungranted_model: str | None = None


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
    daemon: DaemonSettings = DaemonSettings()
    http: HttpSettings = HttpSettings()
    log: LogSettings = LogSettings()

    def bounds(self) -> Bounds:
        policy, sandboxed = self.policy, self.sandbox.kind != "off"
        rules = tuple(policy.allow), tuple(policy.ask), tuple(policy.deny)
        return Bounds(*rules, sandboxed=sandboxed, network=self.sandbox.network or not sandboxed)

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
