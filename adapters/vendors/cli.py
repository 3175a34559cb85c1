"""What agentd must know of a CLI."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from adapters.vendors.home import Folders
from adapters.vendors.identity import Identity
from adapters.vendors.native_calls import NativeTool
from adapters.vendors.reader import Reader
from ports.messages import Image
from ports.model_choice import Effort
from ports.usage import Usage
from ports.values import JsonObject
from ports.vendors import VendorSettings

SERVER = "agentd"  # the name of the MCP server that lends our tools
CALL_SECONDS = 20 * 86400  # a call may wait for a person. In milliseconds, this still fits a 32-bit timer
RETRIES = 2  # by the CLI itself, which spares a restart. The loop makes the rest
_COMMAND = re.compile(r"[\s\ufeff]*[/!]")
_LOST = re.compile(
    r"no (conversation|rollout|previous sessions?) found|(session|thread) not found|resuming session",
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Prompt:
    text: str
    images: tuple[Image, ...] = ()


@dataclass(frozen=True, slots=True)
class Endpoint:
    url: str
    secret: str = field(repr=False)

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.secret}"}


@dataclass(frozen=True, slots=True)
class Job:
    """One start of a CLI."""

    settings: VendorSettings
    folders: Folders
    model: str | None  # None leaves it to the CLI
    effort: Effort | None
    system: str
    prompt: Prompt
    cwd: str
    resume: str | None = None  # the vendor's session
    mcp: Endpoint | None = None  # None when there is no tool to lend
    gate: Endpoint | None = None  # where its own tools must ask first. None when it has none
    hook: str = ""  # the shell command that asks there
    has_own_tools: bool = False  # native ones, or those of other MCP servers and plug-ins
    native: bool = False
    identity: Identity = field(default_factory=Identity)
    user_settings: JsonObject = field(default_factory=dict, repr=False)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)  # the account's, and the operator's
    variant: str | None = None  # one of `Cli.variants`

    def servers(self, users_key: str, lent: Callable[[Endpoint], JsonObject]) -> JsonObject:
        """The MCP servers to start. `users_key` holds the user's in their settings."""
        users = self.user_settings.get(users_key) if self.settings.user_mcp else None
        others = {**(users if isinstance(users, dict) else {}), **self.settings.mcp_servers}
        others.pop(SERVER, None)  # calls to that name pass the hook unasked
        return {
            **(others if self.has_own_tools else {}),
            **({SERVER: lent(self.mcp)} if self.mcp else {}),
        }

    def users(self, *keys: str) -> JsonObject:
        return {key: self.user_settings[key] for key in keys if key in self.user_settings}


@dataclass(frozen=True, slots=True)
class Invocation:
    args: list[str]  # after the program
    env: dict[str, str]
    files: Mapping[Path, str | bytes]  # in the private folders


class Cli(ABC):
    name: str
    program: str
    install: str  # how to get it
    efforts: tuple[Effort, ...]
    variants: tuple[str, ...] = ()  # other suffixes that a model's name can have
    context_window: int | None = None
    variables: tuple[str, ...] = ()  # the daemon's that it gets: its keys and its base URL
    login_variables: tuple[str, ...] = ()  # those among them that hold a login, and not a metered key
    credentials: tuple[str, ...] = ()  # the files of a login, relative to the home directory
    user_settings: str | None = None  # likewise
    needs_user_settings = True  # for its providers or its kind of login, and not only for MCP servers
    moved_by: Mapping[str, str] = {}  # the variable with which the user can move such a folder elsewhere
    # What it would obey in its working directory or above, whatever it is told.
    project_settings: tuple[str, ...] = ()
    diary: str | None = None  # a glob in its home, for files of JSON lines that say more than its stream

    lent_prefix: str | None = None  # of our tools' names. None if it cannot swap its own tools for them
    renamed: Mapping[str, str] = {}  # our tools that it would drop under their own names
    native_tools: Mapping[str, NativeTool] | None = None  # None if it has no pre-tool hook
    keeps_tools = False  # some of its own cannot be switched off, so the hook must refuse them
    hook_allows = "{}"  # what its hook prints to let a call run
    counts_steps = False  # it tells its tokens before each call
    takes_steers = False
    takes_images = False
    takes_mcp = True
    takes_plugins = False
    rereads_system = True  # when it resumes

    @abstractmethod
    def invocation(self, job: Job) -> Invocation: ...

    @abstractmethod
    def reader(self, before: Usage | None) -> Reader:
        """`before` is what the CLI had counted in the session that it resumes, if that is known."""

    def message(self, prompt: Prompt) -> bytes:
        """For its stdin."""
        # A leading slash would make it one of the CLI's own commands.
        lead = "The user says:\n" if _COMMAND.match(prompt.text) else ""
        return (lead + prompt.text).encode()

    def users_file(self, name: str, environ: Mapping[str, str]) -> Path:
        """Where the user keeps what the CLI looks for at `name` in its home."""
        folder, _, rest = name.partition("/")
        if moved := environ.get(self.moved_by.get(folder, "")):
            return Path(moved, rest or folder)
        return Path(environ.get("HOME") or Path.home(), name)

    def lost_session(self, complaint: str) -> bool:
        """Whether it failed for want of the session that it was to resume."""
        return bool(_LOST.search(complaint))

    def is_lent(self, tool: str | None) -> bool:
        return bool(self.lent_prefix and tool and tool.startswith(self.lent_prefix))


def merged(*tables: Mapping[str, object]) -> JsonObject:
    """Later ones win, table by table."""
    result: JsonObject = {}
    for table in tables:
        for key, value in table.items():
            both = isinstance(value, dict) and isinstance(result.get(key), dict)
            result[key] = merged(result[key], value) if both and isinstance(value, dict) else value
    return result


def as_json(value: object) -> str:
    return json.dumps(value, indent=1, default=str)


def option(flag: str, value: object) -> list[str]:
    return [flag, str(value)] if value else []


def command_hook(command: str, timeout: int) -> list[JsonObject]:
    return [{"hooks": [{"type": "command", "command": command, "timeout": timeout}]}]
