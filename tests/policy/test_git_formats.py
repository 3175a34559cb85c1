"""What is read from a repository's files, as other versions and settings of git write them."""

import struct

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


def index_of_two_readings():
    """To git, a file, a submodule and a sparse directory. With longer ids, three plain files."""
    body = bytearray()
    for mode, name in (0o100644, b"a"), (0o160000, b"b"), (0o040000, b"c/"):
        entry = struct.pack(">24xI12x20sH", mode, b"\1" * 20, len(name)) + name
        body += entry + bytes(8 - len(entry) % 8)
    body += struct.pack(">4sI100x", b"XTRA", 100)
    body[72:80], body[160:163], body[240:243] = b"\0\6xxxxxx", b"\0\1y", b"\0\1z"
    return b"DIRC\0\0\0\2\0\0\0\3" + body + bytes(20)


@pytest.mark.parametrize(
    "config",
    [
        "[core]\nrepositoryformatversion = 0\n",
        "[core]\nrepositoryformatversion = 1\n[extensions]\n[user]\nobjectformat = sha256\n",
        "[core]\nrepositoryformatversion = 1\n[extensions]\nobjectformat = sha256\nobjectformat = sha1\n",
        "[core]\nrepositoryformatversion = 1\nx = \\\n[extensions]\nobjectformat = sha256\n",
        "[extensions]\nobjectformat = sha256\n",
    ],
)
def test_an_index_is_not_read_with_another_hash_than_git_would_use(project, config):
    (project.root / ".git/config").write_text(config)
    (project.root / ".git/index").write_bytes(index_of_two_readings())
    assert project.git("rev-parse", "--show-object-format") == b"sha1\n"
    assert (tracked(str(project.root)), names_no_program(str(project.root))) == (None, False)


def test_a_linked_worktree_has_its_repositorys_hash(tmp_path):
    require("git")
    project = Project(tmp_path)
    project.git("init", "-q", "--object-format=sha256")
    project.commit("a.py")
    project.git("worktree", "add", "-q", str(tree := tmp_path / "linked"))
    assert tracked(str(tree)) == [f"{tree}/a.py"]
