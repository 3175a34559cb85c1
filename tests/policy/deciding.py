"""A small project, and the policy's verdicts on it."""

import subprocess
from dataclasses import dataclass

from msgspec.structs import replace

from adapters.policy.policy import RulePolicy
from adapters.tools.core import core_tools
from ports.bounds import Bounds, Layer, RuleSpec
from ports.sandbox import Profile, SandboxStatus
from ports.tools import Action, Manifest

TOOLS = {tool.spec.name: tool for tool in core_tools()}
MASKING = SandboxStatus("bubblewrap", masks=True)
LANDLOCK = SandboxStatus("landlock")
OFF = SandboxStatus("off")
FILLER = {
    "write_file": {"content": "x"},
    "edit_file": {"old_string": "a", "new_string": "b"},
    "grep": {"pattern": "x"},
}


@dataclass
class Reporting:
    """A sandbox of which only the status is needed."""

    reported: SandboxStatus

    async def status(self):
        return self.reported


def layer(directory=None, **lists):
    specs = {
        effect: tuple(RuleSpec(rule) if isinstance(rule, str) else rule for rule in rules)
        for effect, rules in lists.items()
    }
    return Layer(directory and str(directory), **specs)


class Project:
    def __init__(self, top):
        self.top = top.resolve()
        self.root, self.home = self.top / "project", self.top / "home"
        self.private = [self.root / "state"]
        self.home.mkdir()
        self.write(
            "a.py", "b.py", "f", "src/a.py", "src/deep/c.py", "out/old", "state/journal.db", "../outside"
        )
        (self.root / "escape").symlink_to(self.top)
        (self.root / "leak.txt").symlink_to("../outside")
        (self.root / "shortcut").symlink_to("src/deep")

    def write(self, *names):
        for name in names:
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(f"content of {name}\n")

    def git(self, *arguments):
        identity = ("-c", "user.name=t", "-c", "user.email=t@example.org")
        environment = {"PATH": "/usr/local/bin:/usr/bin:/bin", "HOME": str(self.home)}
        command = ["git", *identity, *arguments]
        return subprocess.run(command, cwd=self.root, env=environment, check=True, capture_output=True).stdout

    def commit(self, *names):
        """Makes it a checkout, if it is none."""
        self.git("init", "-q")
        self.git("config", "user.name", "t")
        self.git("config", "user.email", "t@example.org")
        self.git("add", "--", *names)
        self.git("commit", "-qm", "first")

    def policy(self, sandbox=MASKING):
        sandbox = Reporting(sandbox) if isinstance(sandbox, SandboxStatus) else sandbox
        return RulePolicy([*TOOLS, "deploy", "run_command", "web_fetch"], sandbox, self.home, self.private)

    async def rules(self, mode="standard", *, cwd=None, sandbox=MASKING, profile=None, layers=(), **lists):
        bounds = Bounds((layer(**lists), *layers), profile=profile or Profile())
        return await self.policy(sandbox).rules_for(str(cwd or self.root), mode, bounds)

    async def verdict(self, tool, target, mode="standard", *, wants=(), **settings):
        rules = await self.rules(mode, **settings)
        if tool == "bash":
            return await rules.decide(Action("bash", command=target, wants=wants), Manifest())
        action = await TOOLS[tool].plan({"path": target, **FILLER.get(tool, {})}, rules.workspace)
        manifest = TOOLS[tool].manifest
        return await rules.decide(replace(action, read_only=manifest.read_only), manifest)

    async def outcome(self, tool, target, mode="standard", **settings):
        return (await self.verdict(tool, target, mode, **settings)).outcome
