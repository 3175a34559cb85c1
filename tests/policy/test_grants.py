"""What a command is kept from, and what it is granted."""

import pytest

from adapters.policy.checkout import tracked
from ports.sandbox import Command, Profile
from ports.tools import Action, Manifest
from tests.policy.deciding import LANDLOCK, MASKING, OFF, Project
from tests.sandbox.support import require, working_sandbox

NO_ENV = {"deny": ["read_file(.env)"]}


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.write("src/.env")
    return project


@pytest.fixture
def checkout(project):
    require("git")
    project.git("init", "-q")
    project.git("add", "a.py", "b.py", "src/a.py")
    project.git("commit", "-qm", "first")
    return project


@pytest.fixture
async def run(project):
    """Runs a line as the gate would once it is allowed or approved. Gives the outcome and the output."""
    sandbox = await working_sandbox("bubblewrap")

    async def run(line, mode="auto", **settings):
        rules, output = await project.rules(mode, sandbox=sandbox, **settings), bytearray()
        action = Action("bash", command=line)
        verdict = await rules.decide(action, Manifest())
        await sandbox.run(
            Command(("/bin/bash", "-c", line), await rules.confine(action, verdict.opens), {}, 30),
            output.extend,
        )
        return verdict.outcome, output.decode()

    return run


@pytest.mark.parametrize(
    ("line", "unmasked"),
    [
        ("grep -r x .", "ask"),
        ("rg x", "ask"),
        ("rg --color never x", "ask"),
        ("cat src/.e*", "ask"),
        ("diff -r out src", "ask"),
        ("find src -type f -exec cat {} +", "ask"),
        ("cat $f", "ask"),
        ("cp src/.env x", "ask"),
        ("grep -rnT x .", "ask"),
        ("grep --recur x", "ask"),
        ("rg --no-config x", "ask"),
        ("head --verbose src/.en?", "ask"),
        ("/bin/cat src/.en?", "ask"),
        ("sed -n --debug p src/.*v", "ask"),
        ("diff -rp out src", "ask"),
        ("grep -fsrc/.env f", "ask"),
        ("grep -T x a.py", "allowed"),
        ("head --verbose *.py", "allowed"),
        ("grep -r x out src/deep", "allowed"),
        ("cat src/*.py", "allowed"),
        ("find . -name '*.py' | xargs cat", "allowed"),
        ("ls -R", "allowed"),
    ],
)
async def test_a_read_that_could_reach_a_denied_file_needs_a_mask(project, line, unmasked):
    assert await project.outcome("bash", line, "auto", sandbox=MASKING, **NO_ENV) == "allowed"
    project.private = []
    assert await project.outcome("bash", line, "auto", sandbox=LANDLOCK, **NO_ENV) == unmasked
    assert await project.outcome("bash", line, "auto", sandbox=LANDLOCK) == "allowed"


async def test_without_a_mask_no_search_goes_through_agentds_own_files(project):
    assert await project.outcome("bash", "grep -r x .", sandbox=LANDLOCK) == "denied"


async def test_a_symlink_is_no_way_to_a_denied_file(project):
    (project.root / "alias").symlink_to("src/.env")
    assert await project.outcome("bash", "cat alias", **NO_ENV) == "denied"


async def test_a_denied_file_is_hidden_from_commands(run):
    outcome, output = await run("grep -r content .; cp src/.env copy; cat copy", **NO_ENV)
    assert outcome == "allowed"
    assert "content of src/a.py" in output
    assert "content of src/.env" not in output


async def test_an_approved_command_sees_just_the_protected_file_that_it_names(project, run):
    project.write("keys/a", "keys/b")
    outcome, output = await run("cat keys/a; grep -r content .", ask=["read_file(keys/)"])
    assert outcome == "ask"
    assert "content of keys/a" in output
    assert "content of keys/b" not in output


async def test_protected_files_are_frozen_unless_named_and_approved(project, run):
    line = "echo new > a.py; sh -c 'for f in ?.py f; do printf new | dd of=$f; done'"
    assert (await run(line, ask=["edit_file(*.py)"]))[0] == "ask"
    texts = [(project.root / name).read_text() for name in ("a.py", "b.py", "f")]
    assert texts == ["new", "content of b.py\n", "new"]


async def test_a_program_in_gits_settings_cannot_write_when_the_line_only_reads(checkout, run):
    checkout.git("config", "core.fsmonitor", "echo ran >&2; touch planted; false")
    outcome, output = await run("git status", "standard")
    assert (outcome, "ran" in output) == ("allowed", True)
    assert not (checkout.root / "planted").exists()


async def test_with_no_sandbox_git_is_read_only_while_its_settings_name_no_program(checkout):
    assert await checkout.outcome("bash", "git status", sandbox=OFF) == "allowed"
    checkout.git("config", "core.fsmonitor", "./x")
    assert await checkout.outcome("bash", "git status", sandbox=OFF) == "ask"


async def test_git_is_not_read_only_in_a_directory_made_to_look_like_a_repository(project):
    project.write("out/HEAD")
    assert await project.outcome("bash", "cd out && git status") == "ask"


async def test_git_shows_no_content_unasked_while_it_tracks_a_denied_file(checkout):
    lines = ("git diff", "git log -p", "git show", "git grep x", "git log --stat", "git diff --name-only")
    assert [await checkout.outcome("bash", line, **NO_ENV) for line in lines] == ["allowed"] * 6
    checkout.git("add", "src/.env")
    assert [await checkout.outcome("bash", line, **NO_ENV) for line in lines] == ["ask"] * 4 + ["allowed"] * 2


@pytest.mark.parametrize(
    ("line", "outcome"),
    [
        *(
            (f"git {rest}", "ask")
            for rest in "diff --patience|diff -W|status -vv|log -p --full-diff|cat-file --batch|archive HEAD|"
            "stash show -p|stash list -p|add -p|commit --dry-run -v|checkout --patch|log -L1,2:a.py|an-alias|"
            "--git-dir=.git show|config --blob 1234 -l".split("|")
        ),
        ("/usr/bin/git show", "ask"),
        ("gi`true`t show", "ask"),
        ("echo git show | sh", "ask"),
        ("git cat-file -p HEAD:src/.env", "denied"),
        ("git commit -m -v", "allowed"),
        ('git commit -m "$(echo pv)"', "allowed"),
        ("git for-each-ref", "allowed"),
    ],
)
async def test_git_with_unknown_arguments_is_taken_to_show_what_it_tracks(checkout, line, outcome):
    settings = {"allow": ["bash(git *)"], "profile": Profile(git_writes=True), "sandbox": OFF}
    assert await checkout.outcome("bash", line, "auto", **settings) == "allowed"
    checkout.git("add", "src/.env")
    assert await checkout.outcome("bash", line, "auto", **settings, **NO_ENV) == outcome


async def test_the_index_is_read_as_git_reads_it(checkout):
    checkout.write(*("n" * length for length in range(1, 10)), "é ü")
    checkout.git("add", "--intent-to-add", "n*", "é ü")
    names = checkout.git("ls-files", "-z").decode().split("\0")[:-1]
    assert tracked(str(checkout.root)) == [f"{checkout.root}/{name}" for name in names]
    checkout.git("update-index", "--index-version", "4")
    assert await checkout.outcome("bash", "git diff", **NO_ENV) == "ask"


async def test_a_file_named_like_an_option_spoils_a_glob(project):
    lines = ("sort *.py", 'for f in *.py; do (cd src && sort "$f"); done', "sort ./*.py")
    project.write("-of.py")
    assert [await project.outcome("bash", line) for line in lines] == ["ask", "ask", "allowed"]


async def test_cd_is_not_followed_when_commands_get_a_cdpath(project):
    profile = Profile(env=("CDPATH",))
    assert await project.outcome("bash", "cd src && ls", profile=profile) == "ask"
    assert await project.outcome("bash", "cd ./src && ls", profile=profile) == "allowed"


async def test_an_approved_commit_works_without_having_asked_for_git_writes(checkout, run):
    line = "git add f && git -c user.name=t -c user.email=t@example.org commit -qm second"
    assert await run(line) == ("ask", "")
    assert checkout.git("log", "-1", "--format=%s") == b"second\n"
    assert "Read-only" in (await run("touch .git/planted"))[1]


@pytest.mark.parametrize(
    ("line", "wants", "settings", "outcome"),
    [
        ("git commit", (), {}, "ask"),
        ("git commit", (), {"allow": ["bash(git *)"]}, "ask"),
        ("git commit", (), {"allow": ["bash"]}, "ask"),
        ("git commit | tail", (), {"allow": ["bash(git *)", "bash(git commit *)"]}, "allowed"),
        ("git commit; make", (), {"allow": ["bash(make)", "bash(git commit *)"]}, "ask"),
        ("git commit", (), {"allow": ["bash"], "profile": Profile(git_writes=True)}, "allowed"),
        ("git config --get a.b; git apply x", (), {"allow": ["bash"]}, "allowed"),
        ("make", ("git_write",), {"allow": ["bash"]}, "ask"),
        ("ls", ("git_write",), {}, "ask"),
        ("ls", ("network",), {}, "ask"),
        ("ls", ("network",), {"profile": Profile(network=("example.org",))}, "ask"),
        ("ls", ("network",), {"profile": Profile(network=True)}, "allowed"),
    ],
)
async def test_an_extra_needs_approval_unless_the_config_grants_it(project, line, wants, settings, outcome):
    outcomes = [
        await project.outcome("bash", line, mode, wants=wants, **settings)
        for mode in ("standard", "auto", "plan")
    ]
    assert outcomes == [outcome, outcome, "denied"]


@pytest.mark.parametrize(
    ("line", "remote"),
    [
        ("git fetch", True),
        ("git -C src pull --rebase origin main", True),
        ("git clone --depth 1 host:a ./b", True),
        ("git ls-remote $url", True),
        ("git clone --depth 1 ../other b", False),
        ("git push file:///srv/a", False),
        ("git pull . topic", False),
        ("git stash push", False),
    ],
)
async def test_git_asks_for_the_network_where_there_is_none(project, line, remote):
    action = Action("bash", command=line)
    for network, asks in ((False, remote), (("example.org",), False)):
        rules = await project.rules("auto", profile=Profile(git_writes=True, network=network))
        verdict = await rules.decide(action, Manifest())
        assert ("whole network" in verdict.reason) is asks
        assert (await rules.confine(action, verdict.opens)).profile.network == (asks or network)


async def test_the_question_says_that_the_network_goes_beyond_the_listed_domains(project):
    verdict = await project.verdict("bash", "ls", wants=("network",), profile=Profile(network=("a.example",)))
    assert "loopback and beyond the listed domains (a.example)" in verdict.reason


async def test_only_a_private_tmp_is_free_to_write_and_it_opens_no_workspace(project):
    line = "git status | tee /tmp/out.log"
    assert await project.outcome("bash", line, deny=["write_file"]) == "allowed"
    assert await project.outcome("bash", line, sandbox=OFF) == "denied"
    assert not (await (await project.rules()).confine(Action("bash", command=line))).writable


async def test_with_no_sandbox_the_network_is_no_question(project):
    assert await project.outcome("bash", "make", "auto", wants=("network",), sandbox=OFF) == "allowed"


async def test_a_command_gets_only_what_it_wanted_and_was_approved(project):
    rules, git = await project.rules("auto"), str(project.root / ".git")
    wanting = Action("bash", command="make", wants=("network", "git_write"))
    opens = (await rules.decide(wanting, Manifest())).opens
    for action, opened, granted in (
        (wanting, opens, True),
        (wanting, (), False),
        (Action("bash", command="make"), opens, False),
    ):
        workspace = await rules.confine(action, opened)
        assert (workspace.profile.network, git not in workspace.read_only) == (granted, granted)


async def test_a_hook_has_its_own_profile(project):
    rules = await project.rules(profile=Profile(network=True))
    workspace = await rules.confine_hook(Profile(git_writes=True))
    assert workspace.profile.network is False
    assert str(project.root / ".git") not in workspace.read_only
