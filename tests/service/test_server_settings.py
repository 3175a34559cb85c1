"""Mistakes in `[journal]` and `[cluster]`, which show without either server."""

import subprocess
import sys

import pytest

from adapters.journal.sqlite.schema import FORMAT_VERSION
from agentd.config import load_settings, may_name_postgres
from agentd.container.gate import check_config
from ports.errors import UsageError
from tests.journal.support import restore
from tests.support import scripts
from tests.support.scripts import bash

URL = '[journal]\nurl = "postgresql://agentd@db.invalid/agentd"\n'
BOTH = f'{URL}password_env = "DB"\n[cluster]\ntemporal = "temporal.invalid:7233"\napi_key_env = "KEY"\n'
HOOK = '[[hooks]]\nname = "h"\npoint = "pre_tool"\ncommand = "true"\n'


@pytest.fixture
def check(tmp_path, monkeypatch, clean_environment):
    async def check(text):
        (config := tmp_path / "config.toml").write_text(text)
        monkeypatch.setenv("AGENTD_CONFIG", str(config))
        return await check_config(load_settings(), tmp_path / "state", "/")

    return check


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('[cluster]\ntemporal = "temporal.invalid:7233"', "set journal.url"),
        ('[cluster]\ntemporal = "https://me:hunter2@temporal.invalid:7233"', "should be HOST:PORT"),
        ('[cluster]\ntemporal = "temporal.invalid:65536"', "should be HOST:PORT"),
        ('[cluster]\ntask_queue = "a b"', "task_queue: should be a letter or digit"),
        ('[cluster]\nshared_workspaces = ["srv"]', r"\(entry 1\): should be a path that starts with /"),
        ('[cluster]\napi_key_env = "sk-hunter2"', "never its value"),
        ('[cluster.tls]\ncert_file = "/a.pem"', "cluster.tls: cert_file and key_file go together"),
        ('[cluster.tls]\nenabled = false\nca_file = "/a.pem"', "cluster.tls: enabled is false"),
        ('[journal]\nschema_name = "My-Journal"', "schema_name: should be up to 63 lower-case"),
        ('[journal]\nurl = "mysql://me:hunter2@db.invalid/a"', "not a PostgreSQL URL"),
        ('[journal]\nurl = "postgresql://me:a@hunter2@db.invalid/a"', "percent-encode"),
        ('[journal]\nurl = "postgresql://me:hunter2/b@db.invalid/a"', "percent-encode"),
        ('[journal]\nurl = "postgresql://me:12/hunter2@db.invalid/a"', "percent-encode"),
        ('[journal]\nurl = "postgresql://me:hunter2%zz@db.invalid/a"', "percent-encode"),
        (f'{BOTH}[sandbox]\nenv = ["DB"]', "sandbox.env would give commands the journal's password"),
        (f'{URL}[sandbox]\nenv = ["PGPASSWORD"]', "take PGPASSWORD out"),
        (f'{URL}[sandbox]\nenv = ["AGENTD_JOURNAL__URL"]', "the journal's URL"),
        (f'{BOTH}[http]\nsecrets = ["KEY"]', "http.secrets would give commands Temporal's API key"),
        (f'{BOTH}[vendors.claude]\npass_env = ["DB"]', "vendors.claude.pass_env would give"),
        (f'{BOTH}{HOOK}sandbox.env = ["KEY"]', "hook 'h' would give"),
    ],
)
async def test_a_mistake_is_explained_without_its_secret(check, text, expected):
    with pytest.raises(UsageError, match=expected) as refusal:
        await check(text)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "text",
    [
        BOTH,
        '[sandbox]\nenv = ["PGPASSWORD"]',  # a project's own, since the journal is in SQLite
        '[journal]\nurl = "postgresql://me%40corp:a%2Fb@a.invalid:1,b.invalid:2/db?password=a@b"',
        '[journal]\nurl = "host=db.invalid dbname=agentd"\n[cluster]\ntemporal = "[::1]:7233"',
    ],
)
async def test_these_are_valid(check, text):
    assert (await check(text)).notices == ()


def _in_python(site, code):
    command = [sys.executable, "-c", f"import sys; from agentd.cli import main; {code}"]
    return subprocess.run(command, env=site.env, cwd=site.cwd, capture_output=True, text=True)


def test_a_missing_extra_is_named(site):
    site.config.write_text(BOTH)
    ended = _in_python(
        site, "sys.modules.update(psycopg=None, temporalio=None); main(['doctor', '--offline'])"
    )
    assert ended.stdout.count("config   cluster.temporal needs the extra 'cluster'") == 1
    assert ("'postgres'" in ended.stdout, "could not be made" in ended.stdout) == (False, False)
    site.config.write_text(URL)
    ended = _in_python(site, "sys.modules.update(psycopg=None); main(['export', '--all'])")
    assert "journal.url needs the extra 'postgres'" in ended.stderr


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (b"[journal]\nretention_days = 9\n  # url = 'postgresql://db/a'\n[limits", False),
        (b"[console]\nurl = 'https://a.invalid'\nbase_url = 'a'\ntypo", False),
        (b"[jurnal]\nulr = 'postgres://db/a'", True),
        (b"journal = { 'url' = 'service=a' }\ntypo", True),
        (URL.encode("utf-16"), True),
    ],
)
def test_a_broken_config_is_searched_for_a_journal(tmp_path, monkeypatch, text, expected):
    monkeypatch.setenv("AGENTD_CONFIG", str(config := tmp_path / "config.toml"))
    assert may_name_postgres()  # it cannot be read
    config.write_bytes(text)
    assert may_name_postgres() == expected
    monkeypatch.setenv("AGENTD_JOURNAL__URL", "service=a")
    assert may_name_postgres()


@pytest.mark.sqlite
def test_a_broken_config_stops_a_backup_only_if_it_may_name_postgres(site):
    restore(FORMAT_VERSION, site.home)
    site.config.write_text("[limits")
    backup = site.agentd("backup", "one.db")
    assert (backup.returncode, "warning: the config is broken" in backup.stderr) == (0, True)
    site.config.write_text(f"{URL}[limits")
    refusal = site.agentd("backup", "two.db")
    assert (refusal.returncode, "AGENTD_CONFIG=/dev/null" in refusal.stderr) == (2, True)
    assert "skipped  journal" in site.agentd("doctor", "--offline").stdout
    assert site.agentd("backup", "three.db", env={"AGENTD_CONFIG": "/dev/null"}).returncode == 0
    assert sorted(path.name for path in site.cwd.iterdir()) == ["one.db", "three.db"]


def test_the_default_imports_neither_driver(site):
    if scripts.JOURNAL:
        pytest.skip("--postgres is not the default")
    site.server.add(bash("true"), "Done.")
    profiled = {"PYTHONPROFILEIMPORTTIME": "1"}
    site.serve(**profiled)
    assert site.agentd("run", "--mode", "auto", "Go.").stdout == "Done.\n"
    assert f"{site.home}/journal.db" in site.agentd("status").stdout
    for imports in (site.log.read_text(), site.agentd("doctor", "--offline", env=profiled).stderr):
        assert "adapters.journal.sqlite" in imports
        assert ("psycopg" in imports, "temporalio" in imports) == (False, False)
