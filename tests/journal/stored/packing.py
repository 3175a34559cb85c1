"""A tree of files as one text, since git keeps no `.git`, mode or empty directory, and shows no database.

A line `KIND MODE PATH` starts each entry, and every line of its content starts with `|`.
"""

import base64
import re
import sqlite3
import stat
from contextlib import closing

_PRAGMAS = ("auto_vacuum", "application_id", "user_version", "journal_mode")


def pack(top, paths):
    entries = []
    for path in paths:
        kind, content = _content(path)
        entries.append(f"{kind} {stat.S_IMODE(path.lstat().st_mode):o} {path.relative_to(top)}\n")
        entries += [f"|{line}\n" for line in content.split("\n") if content]
    return "".join(entries)


def unpack(text, top):
    for kind, mode, name, lines in re.findall(r"^(\w+) (\d+) (.+)\n((?:\|.*\n)*)", text, re.MULTILINE):
        path, content = top / name, "\n".join(line[1:] for line in lines.split("\n")[:-1])
        match kind:
            case "directory":
                path.mkdir(exist_ok=True)
            case "link":
                path.symlink_to(content)
                continue
            case "sqlite":
                with closing(sqlite3.connect(path, isolation_level=None)) as db:
                    db.executescript(content)
            case "base64":
                path.write_bytes(base64.b64decode(content))
            case "text":
                path.write_bytes(content.encode())
        path.chmod(int(mode, 8))


def as_sql(path, pragmas=_PRAGMAS):
    with closing(sqlite3.connect(path)) as db:
        settings = [f"PRAGMA {name} = {db.execute(f'PRAGMA {name}').fetchone()[0]};" for name in pragmas]
        text = "\n".join([*settings, *db.iterdump(), ""])
    return re.sub(r"X'(7B22(?:[2-7][0-9A-F])+)'", _legible, text)


def _legible(json_blob):
    return "CAST('{}' AS BLOB)".format(bytes.fromhex(json_blob[1]).decode().replace("'", "''"))


def _content(path):
    if path.is_symlink():
        return "link", str(path.readlink())
    if path.is_dir():
        return "directory", ""
    if path.suffix == ".db":
        return "sqlite", as_sql(path)
    data = path.read_bytes()
    text = data.decode(errors="replace")
    if re.search("[\0\r\ufffd]", text):
        return "base64", base64.encodebytes(data).decode().strip()
    return "text", text
