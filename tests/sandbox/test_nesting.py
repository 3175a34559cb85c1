"""What is granted inside a hidden directory."""

import pytest

from tests.sandbox.support import Shell

pytestmark = pytest.mark.parametrize("kind", ["bubblewrap", "landlock", "landlock-1"])


@pytest.mark.parametrize("place", ["in_tmp", "outside"])
@pytest.mark.parametrize("grant", ["readable", "also_writable", "root", "read-only root"])
async def test_a_path_inside_a_hidden_directory_is_reached_alone(shell, kind, place, grant, request):
    hidden = request.getfixturevalue(place) / "state"
    inner = hidden / "homes/mine"
    for name in ("journal", "homes/other/key", "homes/mine/.env", "homes/mine/notes/file"):
        (hidden / name).parent.mkdir(parents=True, exist_ok=True)
        (hidden / name).write_text("shown\n" if "notes" in name else f"secret {name}\n")
    writable = grant in ("also_writable", "root")
    if "root" in grant:
        shell, options = Shell(shell.sandbox, inner), {"writable": writable}
    else:
        options = {grant: [inner]}

    script = """exec 2>/dev/null; ls; cat notes/file .env ../other/key ../../journal; ls .. ../..
        touch made ../made ../../made"""
    _, output = await shell(script, cwd=str(inner), hidden=[hidden, inner / ".env"], **options)
    lines = output.splitlines()
    assert lines[:2] == ["notes", "shown"]
    assert not {"other", "journal"} & set(lines)
    # Landlock hides nothing inside a writable path, and its status says so.
    exposed = ["secret homes/mine/.env"] if writable and kind != "bubblewrap" else []
    assert [line for line in lines if "secret" in line] == exposed
    assert list(hidden.rglob("made")) == ([inner / "made"] if writable else [])
