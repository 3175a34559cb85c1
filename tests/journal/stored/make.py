"""Store samples as real processes leave them: `python -m tests.journal.stored.make [SET]`.

It makes those that are missing: a SQLite journal of the present format, and the files of the numbered set.
A sample that has been released is never made again.
"""

import os
import re
import subprocess
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

from adapters.journal.sqlite.schema import FORMAT_VERSION
from agentd.testing import ScriptedServer
from bench.cluster.servers import Postgres, run_sql
from tests.journal.stored import stories
from tests.journal.stored.packing import as_sql, pack
from tests.journal.stored.place import MovedSite
from tests.support.scripts import KEY
from tests.support.waiting import until

STORED = Path(__file__).parent
# The test's own, and what only tells of living processes.
_LEFT_OUT = re.compile(
    r"config\.toml|daemon\.log|agentd\.sock.*|bundle(/.*)?|state/(commands(/.*)?|journal\.(db-.*|lock|reserve))"
)


def sqlite_journal():
    with _site() as site:
        site.stop(stories.journal(site))
        return as_sql(site.home / "journal.db", ("application_id", "user_version"))


def postgres_journal():
    with Postgres() as server, _site() as site:
        daemon = stories.journal(site, table := server.journal("agentd"))
        until(lambda: run_sql(table, "SELECT 1 FROM tails"))
        site.stop(daemon)
        return dump(server, table["url"], "--column-inserts")


def export():
    with _site() as site:
        site.stop(stories.conversations(site))
        done = site.agentd("export", "--all")
        assert done.returncode == 0, done
        return done.stdout


def files():
    with _site() as site:
        site.stop(stories.home(site))
        top = site.folder
        kept = [
            path for path in sorted(top.rglob("*")) if not _LEFT_OUT.fullmatch(str(path.relative_to(top)))
        ]
        return pack(top, kept)


def dump(server, url, *options):
    """Without the lines that differ from one version of PostgreSQL to the next."""
    command = [server.bin / "pg_dump", "--schema=agentd", "--no-owner", "--no-privileges", *options, url]
    text = subprocess.check_output(command, text=True)
    return re.sub(r"(?m)^(--.*|SET .*|SELECT pg_catalog\.set_config.*|\\\w*restrict .*|)\n", "", text)


@contextmanager
def _site():
    with (
        tempfile.TemporaryDirectory() as folder,
        ScriptedServer([], api_key=KEY) as server,
        closing(MovedSite(server, Path(folder).resolve())) as site,
    ):
        site.env |= {"PATH": "/usr/bin:/bin"}
        yield site
        assert not (faults := server.violations + server.script_errors), faults


def main(number=None):
    os.umask(0o022)
    makers = {STORED / f"v{FORMAT_VERSION}.sql": sqlite_journal}
    if number:
        (folder := STORED / str(int(number))).mkdir(exist_ok=True)
        in_a_set = {"export.jsonl": export, "files.txt": files, "postgres.sql": postgres_journal}
        makers |= {folder / name: make for name, make in in_a_set.items()}
    for path, make in makers.items():
        if not path.exists():
            path.write_text(make())
            print("made", path.relative_to(STORED))


if __name__ == "__main__":
    main(*sys.argv[1:])
