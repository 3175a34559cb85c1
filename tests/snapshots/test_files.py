"""What a rewind does to files."""

import os

import anyio
import pytest

from adapters.snapshots import scan, store
from agentd.service import rewinds
from ports.errors import Conflict
from tests.snapshots.support import DONE, listed, on, picture, put, rewind
from tests.support.scripts import bash, calls, write

HAVOC = r"""
    echo changed > a.txt; chmod -x run.sh; rm -r tree; rmdir empty; ln -sfn elsewhere link
    mkdir -p new/deep; echo x > new/deep/file; printf '\0\377' > "$(printf 'odd\377\nname')"
    rm was_file; mkdir was_file; echo x > was_file/inner; rm -r was_folder; echo x > was_folder
    echo x > closed/added; chmod 555 closed; echo x >> twin
"""


@pytest.mark.parametrize("sandbox", ["off", "bubblewrap"])
async def test_all_that_a_command_did_is_put_back_and_that_can_be_undone(rig, sandbox):
    names = ("a.txt", "run.sh", "tree/sub/b", "was_file", "was_folder/c", "closed/d", "twin", "same")
    put(rig.cwd, dict.fromkeys(names, "old\n"))
    (rig.cwd / "run.sh").chmod(0o755)
    (rig.cwd / "empty").mkdir()
    (rig.cwd / "link").symlink_to("a.txt")
    os.link(rig.cwd / "twin", rig.cwd / "other_twin")
    before = picture(rig.cwd)
    async with rig.open(bash(HAVOC), DONE, config={**on(), "sandbox": {"kind": sandbox}}) as agent:
        if problem := (await agent.service.status())[1].problem:
            pytest.skip(problem)
        await agent.run()
        after = picture(rig.cwd)
        shown, done = await rewind(agent)
        assert (picture(rig.cwd), done.failed) == (before, ())
        await rewind(agent, done.rewind_id)
        assert picture(rig.cwd) == after
    changes = {change.path: change for change in shown.changes}
    assert changes["a.txt"].diff.endswith("-changed\n+old\n")
    assert changes["run.sh"].note == "mode 644 to 755"
    assert changes["odd\\xff\\x0aname"].note == "not text, 2 bytes"
    assert "same" not in changes


async def test_what_is_left_out_is_named_and_never_touched(rig):
    big = "x" * 2000
    put(rig.cwd, {".gitignore": "build/\n.env\n", ".env": "KEY=1", "build/out": "1", "big": big, "grows": ""})
    put(rig.cwd, {".git/HEAD": "1", "inner/.git/HEAD": "1", "inner/code": "1", "src/a": "1", "huge": big})
    command = """
        rm .env big; echo 2 | tee build/out .git/HEAD inner/.git/HEAD inner/code src/a; cat huge > grows
        echo src/ >> .gitignore; mkdir -p new/node_modules; touch new/file new/node_modules/x
    """
    config = {**on(max_file_mb=0.001), "policy": {"deny": ["read_file(.env)"]}}
    async with rig.open(calls(write("first")), DONE, config=config) as agent:
        await agent.run()
        await anyio.run_process(["sh", "-c", command], cwd=rig.cwd)
        shown, _ = await rewind(agent)
    restored = dict.fromkeys((".gitignore", "inner/code", "src/a"), "restore")
    assert listed(shown) == {**restored, ".env": "create", "first": "delete", "new/file": "delete"}
    assert {one.path: one.reason for one in shown.left} == {
        "big": "it is gone, and was not saved: it is over snapshots.max_file_mb",
        "build": "not saved: git ignores this directory",
        "grows": "cannot be saved now: it is over snapshots.max_file_mb",
        "new": "this directory holds something that stays",
        "new/node_modules": "cannot be saved now: it is excluded",
    }
    assert "KEY" not in repr(shown)
    texts = {name: (rig.cwd / name).read_text() for name in (".env", "grows", "build/out", "inner/.git/HEAD")}
    assert texts == {".env": "KEY=1", "grows": big, "build/out": "2\n", "inner/.git/HEAD": "2\n"}


async def test_nothing_is_written_through_a_link(rig, tmp_path):
    put(rig.cwd, {"folder/file": "inside", "file": "inside", "hard": "inside"})
    put(outside := tmp_path / "outside", {"file": "outside"})
    command = f"rm -r folder; ln -s {outside} folder; ln -sf {outside}/file file; ln -f {outside}/file hard"
    before, elsewhere = picture(rig.cwd), picture(outside)
    async with rig.open(bash(command), DONE, config=on()) as agent:
        await agent.run()
        await rewind(agent)
    assert (picture(rig.cwd), picture(outside)) == (before, elsewhere)


async def test_only_what_was_shown_is_applied_and_only_what_is_saved_goes(rig, monkeypatch, tmp_path):
    put(rig.cwd, {"folder/old": "1"})
    (tmp_path / "outside").mkdir()
    async with rig.open(bash("touch one two; rm folder/old"), DONE, config=on()) as agent:
        await agent.run()
        shown = await rewinds.preview(agent.service, "s")
        put(rig.cwd, {"one": "by a person"})
        with pytest.raises(Conflict, match="changed since the rewind was shown"):
            await rewinds.apply(agent.service, shown.id, shown.digest, conversation=True)
        assert (rig.cwd / "two").exists()

        def save_and_meddle(*arguments, save=store._saved):
            saved = save(*arguments)
            put(rig.cwd, {"one": "at the last moment"})
            (rig.cwd / "folder").rmdir()
            (rig.cwd / "folder").symlink_to(tmp_path / "outside")
            return saved

        monkeypatch.setattr(store, "_saved", save_and_meddle)
        _, done = await rewind(agent)
    assert ([one.path for one in done.failed], done.changed) == (["folder/old", "one"], 1)
    assert ((rig.cwd / "one").read_text(), picture(tmp_path / "outside")) == ("at the last moment", {})


async def test_an_undo_keeps_to_what_the_rewind_changed(rig):
    put(rig.cwd, {"folder/old": "1"})
    async with rig.open(calls(write("folder/made")), DONE, config=on()) as agent:
        await agent.run()
        await rewind(agent)
        (rig.cwd / "folder").rename(rig.cwd / "renamed")
        shown = await rewinds.preview_undo(agent.service, str(rig.cwd))
        await rewind(agent, shown.id)
    assert listed(shown) == {"folder/": "create", "folder/made": "create"}
    assert sorted(picture(rig.cwd)) == ["folder", "folder/made", "renamed", "renamed/old"]


async def test_an_unchanged_file_is_read_once(rig, monkeypatch):
    put(rig.cwd, {"same": "1", "touched": "1"})
    reads, read = [], scan.beneath.read
    monkeypatch.setattr(scan, "SETTLED_NS", 0)
    monkeypatch.setattr(scan.beneath, "read", lambda *given: reads.append(given[1]) or read(*given))
    async with rig.open(*[bash("echo more >> touched"), DONE] * 2, config=on()) as agent:
        await agent.run()
        await agent.run()
    assert sorted(reads) == [b"same", b"touched", b"touched"]


async def test_the_only_copy_of_what_was_not_saved_stays_under_its_new_name(rig):
    put(rig.cwd, {".gitignore": "/data/\n", "data/rows": "1", ".git/HEAD": "2", "a.key": "3", "saved": "4"})
    moves = "mkdir old; mv data old/data; mv .git git.bak; mv a.key key.txt; mv saved renamed"
    async with rig.open(bash(moves), DONE, config=on(exclude=["*.key"])) as agent:
        await agent.run()
        shown, _ = await rewind(agent)
    assert listed(shown) == {"renamed": "delete", "saved": "create"}
    kept = ("old/data/rows", "git.bak/HEAD", "key.txt")
    assert [(rig.cwd / name).read_text() for name in kept] == ["1", "2", "3"]
    assert {one.path: one.reason for one in shown.left}["git.bak"] == "it was .git, which was not saved"


async def test_later_turns_do_not_crowd_out_an_undo(rig):
    async with rig.open(*[calls(write("a")), DONE] * 4, config=on(max_count=2)) as agent:
        await agent.run()
        put(rig.cwd, {"mine": "the only copy"})
        _, done = await rewind(agent)
        for _ in range(3):
            await agent.run()
        await rewind(agent, done.rewind_id)
    assert (rig.cwd / "mine").read_text() == "the only copy"
