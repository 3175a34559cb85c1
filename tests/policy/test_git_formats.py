"""What is read from a repository's files, as other versions and settings of git write them."""

import pytest

from adapters.common.repository import current_branch
from adapters.policy.checkout import has_hooks, tracked
from tests.policy.deciding import Project
from tests.sandbox.support import require


@pytest.fixture
def project(tmp_path):
    require("git")
    project = Project(tmp_path)
    project.git("init", "-q", "-b", "main")
    return project


def test_a_split_index_is_not_taken_for_the_whole_when_another_extension_comes_first(project):
    project.git("config", "index.threads", "2")
    project.git("config", "splitIndex.maxPercentChange", "100")
    project.git("update-index", "--split-index")
    blob = project.git("hash-object", "-w", "a.py").decode().strip()
    project.git("update-index", "--add", "--cacheinfo", f"100644,{blob},.env")
    project.git("update-index", "--split-index")
    project.git("add", "a.py", "b.py")
    index = (project.root / ".git/index").read_bytes()
    assert index.index(b"IEOT") < index.index(b"link")
    assert tracked(str(project.root)) is None


@pytest.mark.parametrize("key", ["core.hooksPath", "hook.lint.command", "include.path", "includeIf.x.path"])
def test_hooks_may_come_from_the_config(project, key):
    assert not has_hooks(f"{project.root}/.git")
    project.git("config", key, "somewhere")
    assert has_hooks(f"{project.root}/.git")


def test_reftables_stand_in_for_head_is_no_branch(project):
    assert current_branch(project.root) == "main"
    (project.root / ".git/HEAD").write_text("ref: refs/heads/.invalid\n")
    assert current_branch(project.root) is None
