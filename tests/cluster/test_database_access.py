"""Who gets into PostgreSQL, and what the doctor makes of it."""

import getpass
import os
import socket
import tempfile
from pathlib import Path

import psycopg
import pytest

from adapters.journal.postgres import checkup
from agentd.doctor.postgres import check_postgres
from agentd.settings import Settings
from bench.cluster.servers import PASSWORD, Postgres, free_port, run_sql
from tests.support.cluster import logged, started
from tests.support.scripts import bash, call, calls
from tests.support.waiting import until

pytestmark = pytest.mark.cluster


class Lax(Postgres):
    """It knows this user on its socket, which is where a sandbox leaves the host's files in sight."""

    def __init__(self, sockets):
        super().__init__()
        self.sockets = sockets
        self.local_url = f"host={sockets} port={self.port} user=agentd dbname=postgres"
        (self.folder / "data/pg_hba.conf").write_text("local all all peer map=tests\n")
        (self.folder / "data/pg_ident.conf").write_text(f"tests {getpass.getuser()} agentd\n")

    def command(self):
        return [*super().command(), "-k", self.sockets, "-N", "12", "-c", "fsync=off"]


@pytest.fixture(scope="module")
def lax():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as sockets:
        os.chmod(sockets, 0o777)
        with Lax(sockets) as server:
            yield server


async def examine(**journal):
    findings = await check_postgres(Settings(journal=journal), None)
    return [f"{finding.status}: {finding.detail} {finding.fix}" for finding in findings]


@pytest.mark.parametrize("kind", ["bubblewrap", "landlock", "off"])
def test_only_an_unconfined_command_reaches_its_socket_or_files(site, lax, schema_name, kind):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        files = {name: Path(folder, name) for name in ("passfile", "sslkey", "services", "named", "public")}
        for name, path in files.items():
            path.write_text(f"text of {name}\n")
            path.chmod(0o600)
        files["services"].write_text(f"# text of services\n[other]\npassfile={files['named']}\n")
        url = f"{lax.local_url} passfile={files['passfile']} sslkey={files['sslkey']}"
        site.configure(
            journal={"url": url, "schema_name": schema_name}, sandbox={"kind": kind, "network": True}
        )
        query = f"{lax.bin}/psql -XAt '{lax.local_url}' -c 'SELECT 6 * 7'"
        reads = calls(*(call("read_file", path=str(path)) for path in files.values()))
        site.server.add(bash(query), bash(f"cat {folder[:-1]}*/*"), reads, "Done.")
        run = site.agentd("run", "--mode", "auto", "Go.", env={"PGSERVICEFILE": str(files["services"])})
    assert run.returncode == 0, run.stderr
    answer, printed, *read = site.server.requests[-1].tool_results
    assert answer == "42" if kind == "off" else "psql: error: connection to server on socket" in answer, (
        answer
    )
    assert [name for name in files if f"text of {name}" in "".join(read)] == ["public"]
    if kind != "off":
        assert "text of" not in printed.replace("text of public", "")
        assert "text of public" in printed or kind == "landlock"  # which cannot list that directory


async def test_the_doctor_warns_of_a_lax_server(lax, schema_name):
    sound, *warnings = await examine(url=lax.local_url, schema_name=schema_name)
    assert sound.startswith("ok: PostgreSQL at")
    for warning, text in zip(warnings, ("fsync is off", "may need 13", "asked for no password"), strict=True):
        assert warning.startswith("warn:")
        assert text in warning


async def test_the_doctor_creates_nothing_and_reads_the_format(postgres, schema_name, monkeypatch):
    journal = postgres.journal(schema_name)
    [said] = await examine(**journal)
    assert "the first turn will create it" in said
    assert run_sql(journal, "SELECT 1 FROM pg_namespace WHERE nspname = %s", schema_name) == []
    run_sql(journal, f"CREATE SCHEMA {schema_name}; CREATE TABLE agentd_format AS SELECT 999 AS version")
    assert "from a newer agentd" in (await examine(**journal))[0]
    run_sql(journal, "ALTER TABLE agentd_format RENAME TO theirs")
    assert "not an agentd journal" in (await examine(**journal))[0]

    # A notice does not cross databases, so it is lost as behind a pooler of transactions.
    connect, journal["schema_name"] = psycopg.connect, "unused"
    databases = iter(["postgres", "template1"])
    monkeypatch.setattr(checkup, "_NOTICE_PATIENCE", 0.1)
    monkeypatch.setattr(psycopg, "connect", lambda **given: connect(**given | {"dbname": next(databases)}))
    assert "LISTEN hears nothing" in (await examine(**journal))[0]


async def test_each_refusal_names_its_fix_and_no_password(postgres, schema_name, monkeypatch):
    url, journal = postgres.url, postgres.journal(schema_name)
    run_sql(journal, f"CREATE ROLE {schema_name} LOGIN PASSWORD '{PASSWORD}'")
    monkeypatch.setenv("WRONG", "dummy-wrong-password")
    refusals = [
        ({"url": f"{url}?password=dummy-wrong"}, "Correct the user in journal.url, or its password"),
        ({"url": url, "password_env": "WRONG"}, "Correct the user in journal.url, or its password"),
        ({"url": url}, "Set journal.password_env"),
        ({"url": url, "password_env": "UNSET"}, "UNSET, which is not set"),
        ({"url": url, "password_env": "dummy_pasted"}, "a variable, which is not set"),
        ({"url": f"{url}_absent?password={PASSWORD}"}, "does not exist Create it"),
        ({"url": journal["url"].replace(str(postgres.port), str(free_port()))}, "Start PostgreSQL"),
        ({"url": f"{journal['url']}&options=-cdefault_transaction_read_only%3Don"}, "writable primary"),
        ({"url": f"{journal['url']}&user={schema_name}"}, "the owner of the database"),
    ]
    for table, expected in refusals:
        [said] = await examine(**table, schema_name=schema_name)
        assert said.startswith("fail:")
        assert expected in said
        assert "dummy" not in said


def test_only_under_systemd_a_worker_waits_for_its_server(cluster, postgres, schema_name, tmp_path):
    """The role stands in for a server that starts late."""
    run_sql(cluster.config["journal"], f"CREATE ROLE {schema_name} SUPERUSER NOLOGIN PASSWORD '{PASSWORD}'")
    host = cluster.host("a")
    host.configure(journal={"url": f"{postgres.url}?user={schema_name}"})
    (keys := tmp_path / "keys").mkdir()
    (keys / "PGPASSWORD").write_text(PASSWORD)
    host.env["CREDENTIALS_DIRECTORY"] = str(keys)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{schema_name}")
        systemd.settimeout(60)
        worker, alone = host.work(wait=False, NOTIFY_SOCKET=f"@{schema_name}"), host.agentd("worker")
        assert (alone.returncode, "not permitted to log in" in alone.stderr) == (1, True)
        assert systemd.recv(4096).startswith(b"STATUS=Waiting: cannot open the journal")
        cluster.sql(f"ALTER ROLE {schema_name} LOGIN")
        started(worker)
        until(lambda: systemd.recv(4096) == b"STATUS=Turns: 0 running here, of at most 64")
    assert len(logged(worker.log, "waiting for a server")) == 1
