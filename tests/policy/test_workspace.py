"""What a turn can see and write, before any rule."""

import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.common.paths import is_within
from adapters.policy.workspace import why_unreadable, why_unwritable, workspace_for
from ports.errors import UsageError
from ports.sandbox import Profile, Workspace


class Machine:
    """A home, a project in it, and agentd's own files."""

    def __init__(self, folder):
        self.folder, self.home = folder, folder / "home"
        self.root = self.home / "project"
        self.private = [self.home / ".local/state/agentd", self.home / ".config/agentd/config.toml"]
        self.root.mkdir(parents=True)

    def make(self, *names):
        for name in names:
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_text(f"in {name}\n")

    def link(self, name, target):
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).symlink_to(self.home / target)

    def workspace(self, cwd="project", mode="auto", readable=(), writable=(), **profile):
        readable, writable = (
            tuple(str(self.home / name) for name in names) for names in (readable, writable)
        )
        profile = Profile(readable, writable, **profile)
        return workspace_for(str(self.home / cwd), mode, profile, self.home, self.private)

    def rights(self, workspace, name):
        path = os.path.realpath(self.home / name)
        return "r" * (not why_unreadable(workspace, path)) + "w" * (not why_unwritable(workspace, path))


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path.resolve())


@pytest.mark.parametrize(
    ("name", "rights"),
    [
        ("project/src/a.py", "rw"),
        ("project/.env", "rw"),
        ("project/.gitignore", "rw"),
        ("project/.git/config", "r"),
        ("project/.agentd/config.toml", "r"),
        ("project/vendor/lib/.GIT/hooks/pre-commit", "r"),
        ("project2/a.py", "r"),
        ("notes.txt", "r"),
        (".bashrc", ""),
        (".bash_history", ""),
        (".config/some-tool/token", ""),
        (".local/share/some-tool/token", ""),
        (".local/state/agentd/journal.db", ""),
        (".gitconfig", "r"),
        (".config/git/config", "r"),
        (".config/git/credentials", ""),
        (".pyenv/versions/3.12/bin/python", "r"),
        (".local/bin/uv", "r"),
        (".local/share/uv/python/cpython/bin/python", "r"),
        (".cargo/bin/cargo", "r"),
        (".cargo/credentials.toml", ""),
        (".m2/repository/a.jar", "r"),
        (".m2/settings.xml", ""),
        (".any-name/pyvenv.cfg", "r"),
    ],
)
def test_defaults(machine, name, rights):
    machine.make(name)
    assert machine.rights(machine.workspace(), name) == rights


@pytest.mark.parametrize("name", [".ssh/id_rsa", ".cargo/credentials.toml", "/etc/shadow", "/proc/1/environ"])
def test_credentials_are_hidden_before_they_exist(machine, name):
    assert machine.rights(machine.workspace(), name) == ""


def test_a_crowded_directory_costs_one_hidden_path(machine):
    machine.make(".config/git/config")
    before = machine.workspace()
    machine.make(*(f".config/tool{number}/token" for number in range(50)))
    assert machine.workspace() == before


def test_systemds_credentials_are_private(machine, monkeypatch):
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(machine.home / "keys"))
    assert machine.rights(machine.workspace(), "keys/openai") == ""
    with pytest.raises(UsageError, match="agentd's own"):
        machine.workspace(readable=["keys"])


def test_a_missing_home_is_no_error(machine):
    assert workspace_for(str(machine.root), "auto", Profile(), machine.folder / "none", []).writable


@pytest.mark.parametrize("mode", ["readonly", "plan"])
def test_reading_modes_write_nowhere(machine, mode):
    workspace = machine.workspace(mode=mode, writable=["out"])
    assert [machine.rights(workspace, name) for name in ("project/a", "out/a")] == ["r", "r"]
    assert workspace.profile.writable == (str(machine.home / "out"),)


@pytest.mark.parametrize("cwd", ["/", ".", "project/.git/hooks", "linked"])
def test_some_places_are_never_writable(machine, cwd):
    machine.make(".bashrc", "project/.git/hooks/a")
    machine.link("linked/.agentd", "project")
    workspace = machine.workspace(cwd, "standard")
    assert (machine.rights(workspace, f"{cwd}/a"), machine.rights(workspace, ".bashrc")) == ("r", "")
    with pytest.raises(UsageError, match="mode auto needs a writable workspace"):
        machine.workspace(cwd)


def test_a_workspace_above_the_home_leaves_it_alone(machine):
    machine.make(".bashrc")
    workspace = machine.workspace("..")
    assert [machine.rights(workspace, name) for name in ("../a", "a", ".bashrc")] == ["rw", "r", ""]


@pytest.mark.parametrize("cwd", [".local/src/x", ".cache/ci/job", ".dotfiles"])
def test_a_workspace_in_a_dot_directory_works(machine, cwd):
    machine.make(f"{cwd}/a", ".local/src/y/a", ".cache/token")
    workspace = machine.workspace(cwd)
    assert machine.rights(workspace, f"{cwd}/a") == "rw"
    assert machine.rights(workspace, ".local/src/y/a") == machine.rights(workspace, ".cache/token") == ""


@pytest.mark.parametrize(("top", "rights"), [(".local/src/x", "r"), (".config", "")])
def test_the_rest_of_a_checkout_is_visible_unless_it_is_the_dot_directory(machine, top, rights):
    machine.make(f"{top}/.git/HEAD", f"{top}/sub/a")
    assert machine.rights(machine.workspace(f"{top}/sub"), f"{top}/.git/HEAD") == rights


@pytest.mark.parametrize("cwd", [".ssh", ".config/gh/x", ".local/state/agentd/x"])
def test_a_workspace_among_secrets_is_refused(machine, cwd):
    machine.make(f"{cwd}/a")
    with pytest.raises(UsageError, match="may not see"):
        machine.workspace(cwd)


@pytest.mark.parametrize("name", [".bashrc", ".config"])
@pytest.mark.parametrize("target", ["project", "project/a", "/", ".", "..", "/usr", "/usr/bin", "/dev/null"])
def test_a_dot_symlink_does_not_break_the_workspace(machine, name, target):
    machine.make("project/a")
    machine.link(name, target)
    workspace = machine.workspace()
    assert [machine.rights(workspace, name) for name in ("project/a", "b", "/usr/bin/env")] == [
        "rw",
        "r",
        "r",
    ]
    assert "/dev/null" not in workspace.hidden


def test_dot_symlinks_are_followed(machine):
    machine.make("dots/bashrc", "dots/git/config", ".dots/gitconfig", ".dots/other", ".config/tool/token")
    machine.link(".bashrc", "dots/bashrc")
    machine.link(".gitconfig", ".dots/gitconfig")
    machine.link(".config/git", "dots/git")
    workspace = machine.workspace()
    names = (".bashrc", ".dots/other", ".config/tool/token", ".gitconfig", ".config/git/config")
    assert [machine.rights(workspace, name) for name in names] == ["", "", "", "r", "r"]
    assert not why_unreadable(workspace, str(machine.home / ".config/git"))  # the link itself


def test_a_harmless_name_cannot_be_pointed_at_a_secret_from_the_workspace(machine):
    machine.make(".bash_history")
    machine.link(".gitconfig", "project/gitconfig")
    machine.link("project/gitconfig", ".bash_history")
    assert machine.rights(machine.workspace(), ".bash_history") == ""


def test_readable_reopens_all_but_what_is_listed_deeper(machine):
    machine.make(".npmrc", ".config/tool/a", ".bashrc")
    workspace = machine.workspace(readable=[".npmrc", ".config", "."])
    names = (".npmrc", ".config/tool/a", ".config/gh/hosts.yml", ".config/agentd/config.toml", ".bashrc")
    assert [machine.rights(workspace, name) for name in names] == ["r", "r", "", "", ""]


def test_readable_takes_no_write_away(machine):
    workspace = machine.workspace(readable=["project", "project/lib", "out/a"], writable=["out"])
    assert machine.rights(workspace, "project/lib/a") == machine.rights(workspace, "out/a") == "rw"


def test_writable_adds_places(machine):
    machine.make(".local/a", "other/.git/HEAD")
    machine.link("shortcut", "other")
    workspace = machine.workspace(writable=[".local", "shortcut"])
    names = (".local/a", "other/a", "other/.git/HEAD", ".local/state/agentd/journal.db")
    assert [machine.rights(workspace, name) for name in names] == ["rw", "rw", "r", ""]
    assert str(machine.home / "other") in workspace.profile.writable
    assert str(machine.home / "other/.git") in workspace.read_only


@pytest.mark.parametrize(
    ("key", "path", "problem"),
    [
        ("readable", ".local/state/agentd", "agentd's own"),
        ("writable", ".local/state/agentd/grants", "agentd's own"),
        ("readable", "to-config", "agentd's own"),
        ("readable", "/proc", "keys and memory"),
        ("writable", "/", "make / writable"),
        ("writable", ".", "home directory"),
        ("writable", "..", "home directory"),
        ("writable", "project/.git", "git_writes"),
        ("writable", "project/.agentd/x", ".agentd writable"),
        ("readable", "project/planted", "an agent can change"),
        ("writable", "project/planted/below", "an agent can change"),
        ("readable", "to-planted", "an agent can change"),
    ],
)
def test_a_profile_cannot_open_too_much(machine, key, path, problem):
    machine.link("to-config", ".config/agentd/config.toml")
    machine.link("project/planted", ".ssh")
    machine.link("to-planted", "project/planted")
    with pytest.raises(UsageError, match=f"`{key}`.*{problem}"):
        machine.workspace(mode="readonly", **{key: [path]})


def test_a_symlink_in_another_writable_place_is_refused_too(machine):
    machine.link("out/planted", ".ssh")
    with pytest.raises(UsageError, match="an agent can change"):
        machine.workspace(writable=["out"], readable=["out/planted"])


_paths = st.lists(st.sampled_from(["a", "ab", "b"]), min_size=1, max_size=3).map(lambda p: "/" + "/".join(p))
_lists = st.lists(_paths, max_size=3).map(tuple)


@given(_paths, _lists, _lists, _lists, _lists, _paths)
def test_the_deepest_then_the_strictest_decides(root, read_only, hidden, readable, writable, path):
    workspace = Workspace(root, True, read_only, hidden, Profile(readable, writable))
    kinds = [(root, *writable), read_only + readable, hidden]
    above = [(len(top), rank) for rank, tops in enumerate(kinds) for top in tops if is_within(path, top)]
    _, rank = max(above, default=(0, 1))
    assert (not why_unwritable(workspace, path), not why_unreadable(workspace, path)) == (rank == 0, rank < 2)
