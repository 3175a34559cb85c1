"""What can be learned cheaply about a git checkout, without running git. All of it blocks."""

import hashlib
import os
import re
import stat
import struct
from collections.abc import Iterator
from pathlib import PurePath

_MAX_BYTES = 32 << 20
_HASHES = {20: "sha1", 32: "sha256"}  # by the bytes in an id
_SUBMODULE, _SPARSE = 0o160000, 0o040000
_INERT = re.compile(
    r"""(\[(core|extensions|user|init|pull|push|gc|(remote|branch) "[^"\\\]]*")\]|[#;].*|"""
    r"(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf"
    r"|objectformat|refstorage"
    r"|url|pushurl|fetch|remote|merge|rebase|name|email|defaultbranch|default|auto) *=[^\\]*)?",
    re.IGNORECASE,
)
# Newer versions of git also run the hooks that a config defines, and an included file may do either.
_HOOKS_ELSEWHERE = re.compile(rb"hookspath|\[(hook|include)", re.IGNORECASE)


def top_of(directory: str) -> str | None:
    """Where git would find its repository: a directory with a .git, or one that looks like a .git itself."""
    for top in map(str, (directory, *PurePath(directory).parents)):
        if os.path.isfile(f"{top}/.git") or os.path.exists(f"{top}/.git/HEAD") or is_bare(top):
            return top
    return None


def is_bare(top: str) -> bool:
    return os.path.lexists(f"{top}/HEAD")


def names_no_program(top: str) -> bool:
    """Whether the repository's own settings surely make git run nothing else."""
    config = _read(f"{top}/.git/config")
    if config is None or any(
        map(os.path.lexists, (f"{top}/.git/hooks/post-index-change", f"{top}/.git/commondir"))
    ):
        return False
    entries = _index(top)
    if entries is None or any(mode == _SUBMODULE for mode, _ in entries.values()):
        return False
    return all(_INERT.fullmatch(line.strip()) for line in config.decode("latin-1").split("\n"))


def tracked(top: str) -> list[str] | None:
    """The absolute paths in the index, or None if it cannot be read."""
    entries = _index(top)
    return None if entries is None else [os.path.join(top, name) for name in entries]


def blobs(top: str) -> dict[str, bytes] | None:
    """As `tracked`, with the id of each one's content."""
    entries = _index(top)
    return None if entries is None else {os.path.join(top, name): blob for name, (_, blob) in entries.items()}


def holds_blob(path: str, blob: bytes | None) -> bool:
    if blob is None:
        return False
    data = os.fsencode(os.readlink(path)) if os.path.islink(path) else _read(path)
    if data is None:
        return False
    stored = b"blob %d\0%b" % (len(data), data)
    return hashlib.new(_HASHES[len(blob)], stored, usedforsecurity=False).digest() == blob


def has_hooks(git: str) -> bool:
    try:
        names = os.listdir(f"{git}/hooks")
    except OSError:
        names = []
    elsewhere = bool(_HOOKS_ELSEWHERE.search(_read(f"{git}/config") or b""))
    return elsewhere or any(not name.endswith(".sample") for name in names)


def _index(top: str) -> dict[str, tuple[int, bytes]] | None:
    """Each name's mode and blob."""
    directory = f"{top}/.git"
    if pointer := _read(directory):
        directory = os.path.join(top, os.fsdecode(pointer).removeprefix("gitdir:").strip().replace("\0", ""))
    if os.path.isdir(directory) and not os.path.lexists(f"{directory}/index"):
        return {}
    data = _read(f"{directory}/index") or b""
    if data[:8] not in (b"DIRC\0\0\0\2", b"DIRC\0\0\0\3") or (width := _id_width(directory)) is None:
        return None
    return _entries(data, width)


def _id_width(git: str) -> int | None:
    """From the config, as git has it. An index does not say, and can be made to read well at either width."""
    if common := _read(f"{git}/commondir"):
        git = os.path.join(git, os.fsdecode(common).rstrip("\r\n").replace("\0", ""))
    if (config := _read(f"{git}/config")) is None:
        return None
    if b"objectformat" not in config.lower():
        return 20
    if _plain_setting(config, b"core", b"repositoryformatversion") != b"1":
        return None
    return {b"sha1": 20, b"sha256": 32}.get(_plain_setting(config, b"extensions", b"objectformat"))


def _plain_setting(config: bytes, section: bytes, key: bytes) -> bytes:
    """Empty unless it is there once, as git writes it, and no line is continued."""
    if config.lower().count(key) != 1 or re.search(rb"\\\r?\n", config):
        return b""
    found = re.search(rb"(?im)^\[%b\]\r?\n(?:[^\[\n]*\n)*?[ \t]*%b *= *(\w+)\r?$" % (section, key), config)
    return found[1] if found else b""


def _entries(index: bytes, width: int) -> dict[str, tuple[int, bytes]] | None:
    entries, at, fixed = {}, 12, struct.Struct(f">24xI12x{width}sH")
    try:
        for _ in range(struct.unpack_from(">I", index, 8)[0]):
            mode, blob, flags = fixed.unpack_from(index, at)
            start = at + fixed.size + (2 if flags & 0x4000 else 0)
            end = index.index(b"\0", start)
            if mode == _SPARSE or end == start or min(end - start, 0xFFF) != flags & 0xFFF:
                return None
            entries[os.fsdecode(index[start:end])] = mode, blob
            at += (end - at + 8) // 8 * 8
    except (struct.error, ValueError):
        return None
    return None if b"link" in _extensions(index, at) else entries  # a split index has the rest elsewhere


def _extensions(index: bytes, at: int) -> Iterator[bytes]:
    while at + 8 <= len(index) - min(_HASHES):  # a checksum ends it
        name, size = struct.unpack_from(">4sI", index, at)
        yield name
        at += 8 + size


def _read(path: str) -> bytes | None:
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode) or status.st_size > _MAX_BYTES:
            return None
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            return file.read(_MAX_BYTES)
    except OSError:
        return None
