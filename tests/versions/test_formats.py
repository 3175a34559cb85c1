"""Repositories in the formats that newer git can default to."""

import pytest

from adapters.common.git import run_git
from adapters.versions.layout import layout_of
from ports.errors import StorageError, UsageError
from tests.versions.support import commit_by_hand, git


@pytest.mark.parametrize(
    ("key", "value", "fix"),
    [("objectFormat", "sha256", "init-git"), ("refStorage", "reftable", "git refs migrate")],
)
def test_an_agents_repository_is_refused_with_the_way_out(tmp_path, key, value, fix):
    commit_by_hand(tmp_path, {"a": "a"})
    git(tmp_path, "config", f"extensions.{key}", value)
    with pytest.raises(UsageError, match=fix):
        layout_of(str(tmp_path))


@pytest.mark.parametrize("verb", ["fetch", "push"])
async def test_a_remote_with_another_hash_is_explained(tmp_path, verb):
    git(tmp_path, "init", "-q", "--object-format=sha256", "theirs")
    commit_by_hand(tmp_path / "theirs", {"a": "a"})
    commit_by_hand(tmp_path / "ours", {"b": "b"})
    with pytest.raises(StorageError, match="--object-format=sha1"):
        await run_git(tmp_path / "ours/.git", (verb, str(tmp_path / "theirs"), "main:other"), online=True)
