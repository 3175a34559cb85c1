"""From the rules' SQL to PostgreSQL's. `schema` supplies the functions that it lacks."""

import re
from functools import lru_cache
from typing import NamedTuple

_REWRITES = (
    (r" INDEXED BY \w+", ""),
    (r"\+(s\.parent)", r"\1"),
    (r"CAST\(\? AS TEXT\)", "convert_from(?, 'UTF8')"),
    (r"CAST\(((?:\w+\.)?data) AS BLOB\)", r"\1"),  # `page` makes bytes of the rows that it keeps
    (r"sqlite_sequence", "counters"),
    (r"ON CONFLICT \(day, agent, model\)", "ON CONFLICT (day, agent, model, lane)"),
    (r"^BEGIN$", "BEGIN ISOLATION LEVEL REPEATABLE READ"),  # as SQLite's, it sees one moment
)
_PLACEHOLDER = re.compile(r"'[^']*'|\?(?P<number>\d*)|(?<!:):(?P<name>[a-z_]+)")


class Statement(NamedTuple):
    sql: bytes
    keys: tuple[int | str, ...]  # which parameter each of $1, $2 and so on stands for


@lru_cache(maxsize=512)
def translate(sql: str) -> Statement:
    for pattern, replacement in _REWRITES:
        sql = re.sub(pattern, replacement, sql)
    keys: list[int | str] = []

    def numbered(found: re.Match[str]) -> str:
        if found[0].startswith("'"):
            return found[0]
        key = found["name"] or (int(found["number"]) - 1 if found["number"] else len(keys))
        if key not in keys:
            keys.append(key)
        return f"${keys.index(key) + 1}"

    return Statement(_PLACEHOLDER.sub(numbered, sql).encode(), tuple(keys))
