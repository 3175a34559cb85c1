import io
import json
import sys
from subprocess import CompletedProcess

import pytest

from agentd import cli


@pytest.fixture
def agentd(monkeypatch, capsys):
    """The command, in this process."""

    def run(*argv, stdin=b""):
        given = stdin if isinstance(stdin, bytes) else json.dumps(stdin).encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(given)))
        try:
            code = cli.main(list(map(str, argv)))
        except SystemExit as ended:
            code = ended.code
        return CompletedProcess(argv, code, *capsys.readouterr())

    return run
