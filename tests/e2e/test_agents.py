import io
import json
import subprocess

import PIL.Image
import pytest

from tests.support.scripts import MODELS


@pytest.fixture
def agentd(site, route):
    if route == "daemon":
        site.serve()

    def run(*arguments, code=0, **options):
        done = site.agentd(*arguments, **options)
        assert done.returncode == code, done.stderr
        return done

    run("agent", "new", "ana")
    return run


def test_an_agent_from_its_making_to_its_memory(site, agentd):
    (site.cwd / "ana/AGENTS.md").write_text("You are Ana. Write to ana@example.org. @style.md")
    (site.cwd / "ana/style.md").write_text("Be brief.")
    (site.cwd / "broken").mkdir()
    (site.cwd / "broken/runtime.json").write_text("{\n,}")
    listed = json.loads(agentd("agent", "list", "--output", "json").stdout)["agents"]
    assert [(agent["name"], bool(agent["problem"])) for agent in listed] == [("ana", False), ("broken", True)]
    assert "line 2" in agentd("agent", "inspect", "broken", code=1).stdout
    assert "did you mean 'ana'" in agentd("run", "--agent", "anna", "Hi", code=2).stderr
    rendered = agentd("agent", "ana", "render-prompt").stdout
    assert rendered.startswith("You are Ana. Write to ana@example.org. Be brief.")

    site.server.add({"text": "Seven.", "expect": "Count the pears."}, "- seven pears")
    assert agentd("agent", "add", "ana", stdin="Count the pears.").stdout == ""
    assert agentd("agent", "generate", "ana").stdout == "Seven.\n"
    assert site.server.requests[0].system + "\n" == rendered
    assert [turn["role"] for turn in agentd("agent", "read-session", "ana").frames] == ["user", "model"]
    agentd("agent", "strip-signatures", "ana")
    assert agentd("agent", "compact", "ana").stdout == ""
    assert agentd("agent", "compact", "ana", "--force").stdout == "- seven pears\n"
    assert agentd("agent", "read-memory", "ana").stdout == "- seven pears\n"


def test_the_scratchpad_commands(site, agentd):
    lines = "".join(f"line {n} é\n" for n in range(300_000))
    entry = agentd("agent", "scratchpad", "create", "ana", stdin=lines).stdout.strip()
    assert agentd("agent", "scratchpad", "read", "ana", entry).stdout == lines
    part = agentd("agent", "ana", "scratchpad", "read", entry, "--skip-lines", "2", "--num-lines", "1")
    assert part.stdout == "line 2 é\n"
    found = agentd("agent", "scratchpad", "search", "ana", entry, "LINE 77777 ", "--case-insensitive")
    assert found.stdout == "77778: line 77777 é\n"
    assert entry in agentd("agent", "scratchpad", "list", "ana").stdout
    agentd("agent", "scratchpad", "delete", "ana", entry)
    assert entry in agentd("agent", "scratchpad", "read", "ana", entry, code=2).stderr


def test_media_from_a_flag_and_from_stdin(site, agentd):
    PIL.Image.new("RGB", (4000, 100), "red").save(picture := site.cwd / "wide.png")
    with picture.open("rb") as file:
        assert site.spawn("agent", "add-media", "ana", stdin=file, stderr=subprocess.DEVNULL).wait() == 0
    site.server.add({"text": "Red.", "expect": "wide.png: 4000x100 pixels, shown at 1568x39"})
    agentd("run", "--agent", "ana", "--attach", "wide.png", "What colour?")
    assert site.server.requests[0].raw.count(b"data:image/") == 2
    (site.cwd / "a.bin").write_bytes(b"\0\1")
    assert "not text, PNG" in agentd("run", "--attach", "a.bin", "Look", code=2).stderr
    assert "cannot read" in agentd("run", "--attach", "none.png", "Look", code=2).stderr


def test_an_image_that_nothing_could_see_is_refused(site):
    site.configure(models={MODELS["openai-chat"]: {"images": False}})
    PIL.Image.new("RGB", (4, 4)).save(data := io.BytesIO(), "PNG")
    (site.cwd / "a.png").write_bytes(data.getvalue())
    done = site.agentd("run", "--attach", "a.png", "Look")
    assert (done.returncode, "set vision.model" in done.stderr, site.server.requests) == (2, True, [])
