import dataclasses
from pathlib import Path

import anyio
import pytest
from pydantic import ValidationError

from adapters.sandbox.choose import choose_sandbox
from adapters.vendors.accounts.probe import Unanswered
from agentd.container.accounts import private_paths
from agentd.settings import Settings
from ports.errors import UsageError
from ports.model import ModelError
from tests.vendors.accounts.conftest import CLAUDE, SECRET, chosen, model, used

PROFILES = """\
other_setting: 1
quota_profiles:
  default:
    thresholds: {"*": 0.1}
  careful:
    thresholds: {5h: 0.5}
  free:
    unlimited: true
"""


async def tell(pool, kind, message="spent", **more):
    return await pool.spent(
        CLAUDE, model(), await pool.choose(CLAUDE, model()), ModelError(kind, message, **more)
    )


async def refusal(pool):
    with pytest.raises(ModelError) as raised:
        await chosen(pool)
    return raised.value


async def test_with_no_account_the_users_own_is_used_and_nothing_is_asked_or_kept(host):
    file = host.login("own", used(100), folder=Path.home() / ".claude")
    env = {"ANTHROPIC_API_KEY": SECRET}
    pool = host.pool(env)
    assert await tell(pool, "quota") is False
    account = await pool.choose(CLAUDE, model())
    assert ([*account.files.values()], account.env) == ([str(file)], {})
    assert (await pool.rosters.of(CLAUDE)).entries[0].withheld == ("ANTHROPIC_API_KEY",)
    assert (host.calls, host.home.exists()) == ([], False)


async def test_an_account_gets_its_own_login_or_key_and_no_other(host):
    file = host.login("a", used(0))
    env = {"ANTHROPIC_API_KEY": "the-daemons", "ANTHROPIC_BASE_URL": "http://127.0.0.1:1", "B_KEY": SECRET}
    pool = host.pool(env, b={"api_key_env": "B_KEY", "api_key_as": "ANTHROPIC_AUTH_TOKEN"})
    first = await pool.choose(CLAUDE, model())
    assert (first.files, [*first.env]) == ({".claude/.credentials.json": str(file)}, ["ANTHROPIC_BASE_URL"])
    assert await tell(pool, "quota") is True
    second = await pool.choose(CLAUDE, model())
    assert (second.files, second.env) == ({}, {**first.env, "ANTHROPIC_AUTH_TOKEN": SECRET})
    assert SECRET not in repr(await pool.rosters.of(CLAUDE))


async def test_profiles_hold_an_account_back_at_its_threshold(host):
    host.aw.write_bytes(PROFILES.replace("\n", "\r\n").encode("utf-16"))
    host.login("a", used(0, week=90))
    host.login("b", used(50), profile="\ufeffcareful\r\n")
    host.login("c", used(95), profile="absent")
    error = await refusal(host.pool())
    assert (error.kind, 7100 < error.retry_after <= 7201) == ("quota", True)
    assert "a: its weekly limit has 10% left, and 10% is kept back" in str(error)
    assert await chosen(host.pool(b={"thresholds": {"5h": 0.49}})) == "b"
    host.login("d", used(100), profile="free")
    assert (await chosen(host.pool()), "usage d" in host.calls) == ("d", False)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (f"a: [{SECRET}\nb: :", "line 2: not valid YAML"),
        ("quota_profiles: {default: {thresholds: {5h: 10}}}", "default.thresholds.5h is not valid"),
        ("quota_profiles: {default: {treshold: 1}}", "default.treshold is not valid"),
        ("quota_profiles: [default]", "should map names"),
    ],
)
async def test_thresholds_that_cannot_be_read_are_not_ignored(host, text, complaint):
    host.aw.write_text(text)
    host.login("a", used(0))
    error = await refusal(host.pool())
    assert (error.kind, complaint in str(error), SECRET in str(error)) == ("auth", True, False)


async def test_broken_accounts_are_passed_over_and_unknown_quota_comes_after_known(host):
    host.login("Not An Alias", used(0))
    host.login("a").unlink()
    host.login("c", usage="echo nonsense")
    host.login("d", used(100))
    broken = {"b": {"api_key_env": "UNSET_KEY"}}
    assert await chosen(host.pool(**broken)) == "c"
    host.login("e", used(99))
    assert await chosen(host.pool(**broken)) == "e"


async def test_a_pinned_account_wins_and_is_never_left(host):
    for alias in "ab":
        host.login(alias, used(0))
    pool = host.pool({"ASGARD_CLAUDE_ACCOUNT": "b"})
    assert (await chosen(pool), await tell(pool, "quota"), (await refusal(pool)).kind) == (
        "b",
        False,
        "quota",
    )
    with pytest.raises(UsageError, match="ASGARD_CLAUDE_ACCOUNT names no account"):
        await chosen(host.pool({"ASGARD_CLAUDE_ACCOUNT": "z"}))


@pytest.mark.parametrize(("usage", "kept"), [(used(0), 60), ("exit 1", 10)], ids=["figures", "failure"])
async def test_one_fetch_is_shared_and_kept_for_a_while(host, usage, kept):
    host.login("a", usage)
    pool = host.pool()
    async with anyio.create_task_group() as tasks:
        for _ in range(8):
            tasks.start_soon(chosen, pool)
    for host.ahead, fetches in ((kept / 2, 1), (kept, 2)):
        assert (await chosen(pool), len(host.calls)) == ("a", fetches)
    assert [*(host.home / "vendors").iterdir()] == []


@pytest.mark.parametrize(
    ("kind", "told", "rest"),
    [
        ("quota", {"retry_after": 5000}, 5000),
        ("quota", {"message": "Try again in 3 hours"}, 10800),
        ("quota", {}, 900),
        ("rate_limit", {"retry_after": 5000}, 5000),
    ],
)
async def test_a_spent_account_rests_until_its_reset_across_restarts_and_for_that_model(
    host, kind, told, rest
):
    for alias in "ab":
        host.login(alias, used(0))
    assert await tell(host.pool(), kind, **told) is True
    host.ahead = rest - 100
    assert (await chosen(host.pool()), await chosen(host.pool(), "haiku")) == ("b", "a")
    host.ahead = rest + 1
    assert await chosen(host.pool()) == "a"


async def test_a_refusal_that_names_no_time_takes_it_from_fresh_figures(host):
    host.login("a", used(99))
    await chosen(pool := host.pool())
    host.login("a", used(100))
    assert await tell(pool, "quota") is False
    assert 7100 < (await refusal(pool)).retry_after <= 7201


async def test_a_passing_rate_limit_tries_the_others_and_then_leaves_the_wait_to_the_loop(host):
    for alias in "ab":
        host.login(alias, used(0))
    pool = host.pool()
    assert [await tell(pool, "rate_limit"), await chosen(pool)] == [True, "b"]
    assert [await tell(pool, "rate_limit"), await chosen(pool)] == [False, "a"]


async def test_a_mark_that_is_damaged_or_cannot_be_written_stops_nothing(host):
    for alias in "ab":
        host.login(alias, used(0))
    await tell(host.pool(), "quota")
    [mark] = host.home.rglob("*.json")
    mark.write_text('{"model": "son')
    pool = host.pool()
    assert await chosen(pool) == "a"
    pool.marks.clear("claude-code")
    mark.parent.touch()
    assert [await tell(pool, "quota"), await chosen(pool)] == [True, "b"]


async def test_a_silent_cli_is_given_up_on_and_a_refreshed_login_is_kept(host):
    file = host.login("a", 'echo WHO=renewed > "$LOGIN.new"; mv "$LOGIN.new" "$LOGIN"')
    pool = host.pool()
    await chosen(pool)
    assert file.read_text() == "WHO=renewed\n"
    host.login("a", "sleep 600")
    with pytest.raises(Unanswered, match="did not answer"):
        await dataclasses.replace(pool.probe, timeout=0.1).ask(
            CLAUDE, await pool.choose(CLAUDE, model()), ["/usage"]
        )


@pytest.mark.parametrize("kind", ["bubblewrap", "landlock"])
async def test_usage_is_asked_in_the_sandbox_with_only_that_login_in_sight(host, kind):
    if problem := (await choose_sandbox(kind).status()).problem:
        pytest.skip(problem)
    host.login("a", f"grep -q TOKEN {host.login('b')} || {used(25)}")
    for sandbox, left in ((kind, [0.75]), ("off", [])):
        pool = host.pool(kind=sandbox)
        reading = await pool.meter.read(CLAUDE, (await pool.rosters.of(CLAUDE)).entries[0])
        assert [quota.remaining for quota in reading.usage] == left, reading


def test_private_paths_cover_every_place_that_holds_a_login(host):
    elsewhere = host.login("x", folder=host.folder / "elsewhere")
    (linked := host.login("a")).unlink()
    linked.symlink_to(elsewhere)
    paths = private_paths(Settings(accounts={"codex": {"w": {"directory": "~/w"}}}), host.env)
    assert {host.accounts, host.aw, elsewhere, Path.home() / "w"} <= {path.resolve() for path in paths}
    assert Path("/accounts/claude") in private_paths(Settings(), {})


@pytest.mark.parametrize(
    ("accounts", "complaint"),
    [
        ({"claude": {"a": {}}}, "did you mean 'claude-code'"),
        ({"codex": {"../a": {}}}, "must match"),
        ({"codex": {"a": {"directory": "here"}}}, "absolute"),
        ({"codex": {"a": {"api_key_env": "sk-pasted"}}}, "not the key itself"),
        ({"codex": {"a": {"api_key_env": "A", "directory": "/a"}}}, "either"),
        ({"codex": {"a": {"thresholds": {"5h": 10}}}}, "less than or equal to 1"),
    ],
)
def test_a_bad_table_is_refused(accounts, complaint):
    with pytest.raises((UsageError, ValidationError), match=complaint):
        private_paths(Settings(accounts=accounts), {})
