"""The harness's end of the scripted server."""

import http.client
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

import msgspec

from .plans import Plan, Tally, check
from .processes import ROOT, ended


@dataclass(frozen=True)
class Model:
    port: int
    pid: int

    def base_url(self, api: str) -> str:
        return f"http://127.0.0.1:{self.port}{'/v1' if api.startswith('openai') else ''}"

    def expect(self, plan: Plan) -> Plan:
        self._post("/plan", msgspec.json.encode(plan))
        return plan

    def tally(self, plan: Plan) -> Tally:
        return msgspec.json.decode(self._post("/tally", plan.name.encode()), type=Tally)

    def checked(self, plan: Plan, characters: int | None = None) -> Tally:
        tally = self.tally(plan)
        check(plan, tally, characters)
        return tally

    def _post(self, path: str, body: bytes) -> bytes:
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request("POST", path, body)
            return connection.getresponse().read()


@contextmanager
def scripted_model() -> Iterator[Model]:
    command, pipe = [sys.executable, "-m", "bench.compare.server"], subprocess.PIPE
    with ended(subprocess.Popen(command, cwd=ROOT, env={}, stdin=pipe, stdout=pipe)) as process:
        assert process.stdout
        yield Model(int(process.stdout.readline()), process.pid)
