"""The input history, and the user's own commands."""

import base64

from agentd.terminal.history import PrivateHistory
from agentd.terminal.shell import ShellCommand


def test_the_history_is_private_bounded_and_survives_damage(tmp_path):
    path = tmp_path / "new" / "history"
    for entry in ("two\nlines", " secret"):
        PrivateHistory(path).store_string(entry)
    assert path.stat().st_mode & 0o777 == 0o600
    path.write_bytes(b'"old"\n' * 3000 + b'\xff{"\n7\n' + path.read_bytes())
    assert list(PrivateHistory(path).load_history_strings())[:2] == ["two\nlines", "old"]
    assert len(path.read_bytes().splitlines()) == 1000


def test_a_history_that_cannot_be_kept_is_no_error(tmp_path):
    (tmp_path / "file").touch()
    history = PrivateHistory(tmp_path / "file" / "history")
    history.append_string("hello")
    assert history.get_strings() == ["hello"]


async def test_a_commands_output_is_bounded_and_holds_no_key(tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "dummy-0123456789")
    shell = ShellCommand("echo $SOME_API_KEY; seq 100000; (sleep 2 &); exit 3")
    assert await shell.run(str(tmp_path))
    text = base64.b64decode(shell.attachment()["data"]).decode()
    assert "[$SOME_API_KEY]\n1\n2\n" in text
    assert text.endswith("100000\n[exit code 3]")
    assert "characters left out" in text
    assert len(text) < 33_000
