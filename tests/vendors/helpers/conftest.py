import functools
import io
import json
import sys
from subprocess import CompletedProcess

import pytest

from agentd import cli

_parser_for = functools.cache(cli.build_parser)


@pytest.fixture
def agentd(monkeypatch, capsys):
    """The command, in this process."""
    monkeypatch.setattr(cli, "build_parser", _parser_for)

    def run(*argv, stdin=b""):
        given = stdin if isinstance(stdin, bytes) else json.dumps(stdin).encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(given)))
        try:
            code = cli.main(list(map(str, argv)))
        except SystemExit as ended:
            code = ended.code
        return CompletedProcess(argv, code, *capsys.readouterr())

    return run
