"""What is read from a repository's files, as other versions and settings of git write them."""

import pytest

from adapters.common.repository import current_branch
from adapters.policy.checkout import blobs, has_hooks, holds_blob, names_no_program, tracked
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


@pytest.mark.parametrize("algorithm", ["sha1", "sha256"])
def test_the_index_is_read_with_either_hash(tmp_path, algorithm):
    require("git")
    project = Project(tmp_path)
    project.git("init", "-q", f"--object-format={algorithm}")
    project.commit("a.py", "b.py", "src/a.py")
    project.git("config", "extensions.refStorage", "reftable")
    (project.root / "b.py").write_text("changed")
    unchanged = {path: holds_blob(path, blob) for path, blob in blobs(str(project.root)).items()}
    assert unchanged == {f"{project.root}/{name}": name != "b.py" for name in ("a.py", "b.py", "src/a.py")}
    assert names_no_program(str(project.root))


@pytest.mark.parametrize("key", ["extensions.worktreeConfig", "extensions.partialClone"])
def test_other_extensions_may_lead_to_a_program(project, key):
    project.git("config", key, "true")
    assert not names_no_program(str(project.root))
