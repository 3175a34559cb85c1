"""What cannot be asked of a CLI, and why."""

from adapters.vendors.cli import Cli
from adapters.vendors.stand_ins import stand_ins_for
from ports.errors import UsageError
from ports.model_choice import Effort, ModelChoice
from ports.modes import MODES
from ports.sandbox import SandboxStatus
from ports.scene import Scene
from ports.vendors import VendorSettings

DEFAULT_MODEL = "default"
THINKING = "thinking"
_EFFORTS: tuple[Effort, ...] = ("minimal", "low", "medium", "high", "xhigh", "max")


def parse_choice(cli: Cli, name: str) -> ModelChoice:
    _, *segments = name.split("/")
    if len(segments) > 1 and segments[-1].lower() == THINKING:
        if THINKING not in cli.variants:
            raise UsageError(f"{cli.name} has no variant {THINKING!r}; choose from {', '.join(cli.efforts)}")
        segments[-1] = THINKING  # it stays in the name, since it is no level of effort
    effort = next((level for level in _EFFORTS if segments and segments[-1].lower() == level), None)
    model = "/".join(segments[:-1] if effort else segments) or DEFAULT_MODEL
    if not all(segments) or not name.isprintable() or model != model.strip() or model.startswith("-"):
        raise UsageError(f"{name!r} is not a model name; write {cli.name}/MODEL[/effort]")
    if effort and effort not in cli.efforts:
        raise UsageError(f"{cli.name} has no effort {effort!r}; choose from {', '.join(cli.efforts)}")
    return ModelChoice(f"{cli.name}/{model}", effort)


def model_and_variant(cli: Cli, choice: ModelChoice) -> tuple[str, str | None]:
    model = choice.name.partition("/")[2]
    base, _, last = model.rpartition("/")
    return (base, last) if base and last in cli.variants and not choice.effort else (model, None)


def check_settings(cli: Cli, settings: VendorSettings) -> None:
    """Raises UsageError."""
    table = f"[vendors.{cli.name}]"
    if settings.tools == "lent" and cli.lent_prefix is None:
        raise UsageError(
            f"{cli.name} cannot swap its own tools for agentd's. To let it use them, with the network and "
            f'its login, set tools = "native" in {table}'
        )
    if (settings.user_mcp or settings.mcp_servers) and not cli.takes_mcp:
        raise UsageError(
            f"{table}: agentd cannot give {cli.name} MCP servers; remove user_mcp and mcp_servers"
        )
    if settings.plugin_dirs and not cli.takes_plugins:
        raise UsageError(f"{table}: {cli.name} takes no plugin directories; remove plugin_dirs")


def lacks(cli: Cli, settings: VendorSettings, sandbox: SandboxStatus) -> dict[str, str]:
    found = {"max_cost": f"{cli.name} tells what it has spent too late, if at all"}
    if not cli.counts_steps:
        found["max_tokens"] = f"{cli.name} counts its tokens only after the calls that they led to"
    if not cli.takes_images:
        found["attachments"] = f"{cli.name} takes only text"
    if cli.lent_prefix is None:
        found["no_tools"] = f"{cli.name} cannot switch its own tools off"
    if settings.has_own_tools:
        found["capabilities"] = f"{cli.name} has tools of its own, which a client's grants do not bind"
    for mode in MODES:
        if mode not in settings.modes:
            found[f"mode:{mode}"] = f"vendors.{cli.name}.modes allows only {', '.join(settings.modes)}"
        elif cli.native_tools is None and settings.has_own_tools and mode != "auto":
            found[f"mode:{mode}"] = f"{cli.name} cannot ask before it acts, so it runs only in mode auto"
        elif problem := sandbox.problem_in(mode) if settings.has_own_tools else sandbox.problem:
            found[f"mode:{mode}"] = f"{cli.name} runs in the sandbox. {problem}"
    return found


def check_scene(cli: Cli, settings: VendorSettings, sandbox: SandboxStatus, scene: Scene | None) -> None:
    """The mode and the config can change after a turn is accepted. Raises UsageError."""
    missing = lacks(cli, settings, sandbox)
    if (scene is None or not scene.settings.use_tools) and "no_tools" in missing:
        raise UsageError(f"{missing['no_tools']}, so it cannot serve this request")
    if scene is None:
        return
    if reason := missing.get(f"mode:{scene.settings.mode}"):
        raise UsageError(reason)
    if not settings.has_own_tools:
        return
    layers = scene.settings.bounds.layers
    hooks = [hook for layer in layers for hook in layer.hooks if hook.point == "pre_tool"]
    if cli.native_tools is None and (hooks or any(layer.ask or layer.deny for layer in layers)):
        raise UsageError(
            f"{cli.name} cannot ask before it acts, so it cannot keep ask and deny rules or hooks"
        )
    for hook in hooks if settings.tools == "native" else ():
        if missed := [name for name in stand_ins_for(hook.tools) if name not in hook.tools]:
            raise UsageError(
                f"the hook {hook.name} would miss {cli.name}'s own tools; add {', '.join(missed)} to it"
            )
