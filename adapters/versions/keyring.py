"""What must never be in a commit: files of keys, and the values of keys wherever they turn up."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from urllib.parse import quote

from adapters.versions.runtime_keys import literal_keys
from ports.masks import KEY_MASK, Masker
from ports.text import wide_encoding

_PRIVATE = frozenset(b".git .ssh .aws .gnupg .netrc .npmrc .pypirc .git-credentials".split())
_DOTENV = re.compile(rb"(?i)\.env(rc|[._~-].*)?|\.\.env\.sw.|.*\.env")
_SAMPLE = re.compile(rb"(?i).*\b(example|sample|template|dist)\b.*")
# For a key that is no longer in any .env, but still in a history. Each starts with a literal, for speed.
_WELL_KNOWN = (
    re.compile(rb"sk-(?<![aeiou]sk-)(?:(?:ant|proj|or)-[\w-]{20,}|[A-Za-z0-9]{32,})"),
    re.compile(rb"AIza[\w-]{35}(?![\w+/=-])"),
    re.compile(rb"gh[pousr]_[A-Za-z0-9]{36,}"),
    re.compile(rb"github_pat_\w{40,}"),
    re.compile(rb"xox[abpr]-[\w-]{20,}"),
)


def is_dotenv(name: bytes) -> bool:
    return bool(_DOTENV.fullmatch(name)) and not _SAMPLE.fullmatch(name)


def as_text(data: bytes) -> str:
    """Never fails."""
    wide = wide_encoding(data)
    return data.decode(wide, "replace") if wide else data.decode(errors="surrogateescape")


def keys_in_runtime(data: bytes) -> list[tuple[int, int, str]]:
    return [key for key in literal_keys(as_text(data)) if key[2] != KEY_MASK]


class Keyring:
    def __init__(self, values: Mapping[str, str], dotenvs: Iterable[str], runtimes: Iterable[str]) -> None:
        """`values` says of each where it is from. The others are the real paths of such files."""
        forms = {form: source for value, source in values.items() for form in _forms(value)}
        self._forms = {form: forms[form] for form in sorted(forms, key=len, reverse=True)}
        self._masker = Masker(
            {form: KEY_MASK.encode("utf-16-le" if b"\0" in form else "utf-8") for form in forms}
        )
        self._dotenvs, self._runtimes = frozenset(dotenvs), frozenset(runtimes)
        self.longest = max(map(len, forms), default=0)
        self.version = hash((frozenset(forms), self._dotenvs, self._runtimes))

    def bars(self, top: str, path: bytes) -> bool:
        parts = path.lower().split(b"/")
        is_named = any(part in _PRIVATE or is_dotenv(part) for part in parts)
        return is_named or f"{top}/{os.fsdecode(path)}" in self._dotenvs or self.find(path) is not None

    def find(self, data: bytes) -> str | None:
        """Where a value in it is from."""
        return next((source for form, source in self._forms.items() if form in data), None)

    def masked(self, data: bytes) -> bytes:
        data = self._masker(data)
        for shape in _WELL_KNOWN:
            data = shape.sub(KEY_MASK.encode(), data)
        return data

    def masked_file(self, top: str, path: bytes, data: bytes) -> bytes:
        if self._is_runtime(top, path, data) and (keys := keys_in_runtime(data)):
            text = as_text(data)
            for start, end, _ in reversed(keys):
                text = f"{text[:start]}{KEY_MASK}{text[end:]}"
            data = text.encode(errors="surrogateescape")
        return self.masked(data)

    def _is_runtime(self, top: str, path: bytes, data: bytes) -> bool:
        """Spare ones and editors' backups too."""
        name = os.path.basename(path).lower()
        is_spare = b".json" in name and b".jsonl" not in name and b'"apiKey"' in data
        return is_spare or name.startswith(b"runtime.json") or f"{top}/{os.fsdecode(path)}" in self._runtimes


def _forms(value: str) -> Iterator[bytes]:
    """As it stands, in a URL, in UTF-16, and in JSON once and twice, as Python and as Go write that."""
    with suppress(UnicodeEncodeError):
        yield value.encode("utf-16-le")
    raw = value.encode(errors="surrogateescape" if _has_only_raw_bytes(value) else "replace")
    yield from (raw, quote(raw, safe="").encode())
    for only_ascii in (True, False):
        once = json.dumps(raw.decode(errors="replace"), ensure_ascii=only_ascii)[1:-1]
        for form in (once, json.dumps(once, ensure_ascii=only_ascii)[1:-1]):
            yield from (form.encode(), re.sub("[<>&]", lambda c: f"\\u{ord(c[0]):04x}", form).encode())


def _has_only_raw_bytes(value: str) -> bool:
    return not re.search("[\ud800-\udc7f\udd00-\udfff]", value)
