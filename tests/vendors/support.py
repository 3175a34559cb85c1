"""The real container, with a fake CLI."""

import json
import sys
from pathlib import Path

from tests.support.scripts import merged

INIT = ["init"]
MODELS = {"claude-code": "claude-code/sonnet", "gemini-cli": "gemini-cli/pro"}


def answers(text, *acts):
    return [INIT, *acts, ["end", text]]


def lent(tool, **arguments):
    return ["call", tool, arguments]


class Fake:
    def __init__(self, rig):
        self.rig, self.path = rig, rig.home.parent / "fake-cli"
        source = Path(__file__).with_name("fake_cli.py").read_text()
        self.path.write_text(f"#!{Path(sys.executable).resolve()} -IS\n{source}")
        self.path.chmod(0o755)

    def config(self, *starts, cli="claude-code", more=None, **vendor):
        table = {"binary": str(self.path), "env": {"FAKE_PLAN": json.dumps(starts)}, **vendor}
        return merged({"model": MODELS[cli], "vendors": {cli: table}}, more or {})

    def open(self, *starts, **options):
        return self.rig.open(config=self.config(*starts, **options))

    async def run(self, *starts, request=None, **options):
        return await self.rig.run(config=self.config(*starts, **options), request=request)

    def logged(self, key):
        logs = self.rig.home.glob("vendors/*/*/home/log")
        lines = [line for log in logs for line in log.read_text().splitlines(keepends=True)]
        return [entry[key] for line in lines if line.endswith("\n") and key in (entry := json.loads(line))]

    @property
    def results(self):
        return [result["content"][0]["text"] for result in self.logged("result")]

    def reported(self, kind):
        return [event.activity for event in self.rig.stored("model.reported") if event.activity.kind == kind]
