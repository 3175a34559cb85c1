"""The adapters that decide what may run."""

from collections.abc import Mapping
from pathlib import Path

from anyio import to_thread
from msgspec.structs import replace

from agentd import places
from agentd.container.accounts import private_paths
from agentd.container.agents import operator_folders
from agentd.container.extensions import Extensions
from agentd.container.plugins import Plugins, load_plugins
from agentd.container.servers import check_servers, refuse_grant, secret_files
from agentd.http.settings import default_root
from agentd.service.attendance import Attendance
from agentd.service.layers import LayeredBounds
from agentd.service.permissions import PermittedOnly
from agentd.settings import Settings
from agentd.systemd.credentials import environment
from ports.approver import Approver
from ports.bounds import Bounds
from ports.judge import Judge
from ports.policy import Policy
from ports.sandbox import Sandbox


def policy_and_layers(
    settings: Settings, environ: Mapping[str, str], home: Path, plugins: Plugins, sandbox: Sandbox
) -> tuple[Policy, LayeredBounds]:
    """Blocks. Raises UsageError for a rule, a hook or a reminder that can never work."""
    from adapters.policy.policy import RulePolicy
    from adapters.reminders.configured import check as check_reminders
    from adapters.trust.repositories import LocalRepositories
    from agentd.container.equipment import built_in_tool_names

    check_servers(settings)
    added = (tool.spec.name for tool in plugins.extensions.tools)
    tools = [*built_in_tool_names(settings), *added, *plugins.tool_names]
    private = [home, Path(places.socket_path()), *map(Path, places.config_candidates())]
    private += [*plugins.private, *private_paths(settings, environ), *secret_files(settings, environ)]
    executions = [*map(Path, {default_root(home), settings.http.root(home)})]
    policy = RulePolicy(tools, sandbox, Path.home(), private, operator_folders(settings), executions)

    def check(bounds: Bounds) -> None:
        policy.check(bounds)
        check_reminders(bounds)
        layer = bounds.layers[-1]
        where = f"{layer.directory}/.agentd/config.toml: " if layer.directory else ""
        refuse_grant(settings, f"{where}sandbox.env", bounds.profile.env)
        for hook in layer.hooks:
            refuse_grant(settings, f"{where}the sandbox.env of hook {hook.name!r}", hook.sandbox.env)

    wrapped: Policy = policy
    if settings.cluster.temporal:
        from agentd.http.apart import KeptApart

        wrapped = KeptApart(policy, executions, settings.cluster.host_name)
    for name, plugin in plugins.extensions.policies.items():
        from adapters.plugins.tightening import Tightened

        wrapped = Tightened(name, plugin, wrapped)
    return PermittedOnly(wrapped, settings), LayeredBounds(
        settings, LocalRepositories(home / "trusted"), tools, check
    )


async def check_config(settings: Settings, home: Path, cwd: str) -> Bounds:
    """The bounds of a turn in `cwd`, without a journal, and with plug-ins' warnings. Raises UsageError."""
    from adapters.sandbox.choose import choose_sandbox
    from agentd.container.lasting import check_lasting

    sandbox, environ = choose_sandbox(settings.sandbox.kind), await to_thread.run_sync(environment)
    plugins = await to_thread.run_sync(load_plugins, settings, home, Extensions(), sandbox)
    check_lasting(plugins.settings, environ)
    _, layers = await to_thread.run_sync(policy_and_layers, plugins.settings, environ, home, plugins, sandbox)
    bounds = await layers.bounds_for(cwd)
    return replace(bounds, notices=(*plugins.warnings, *bounds.notices))


def approvers(settings: Settings, attendance: Attendance, judge: Judge) -> dict[str, Approver]:
    from adapters.approvers.judged import Judged
    from adapters.approvers.people import Block, Park, Prompt

    return {
        "prompt": Prompt(attendance.is_attached, attendance.is_expected),
        "park": Park(),
        "judge": Judged(judge, settings.judge.on_error),
        "block": Block(),
    }
