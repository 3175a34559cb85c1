"""From a body to text, in the order that browsers use: byte order mark, header, the document itself."""

import codecs
import re
from contextlib import suppress
from encodings import aliases, normalize_encoding

from ports.values import well_formed

_MARKS = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
_DECLARED = re.compile(
    rb"""(?:<meta\s[^>]{0,200}?charset|<\?xml\s[^>]{0,200}?encoding)\s*=\s*["']?([\w-]+)""", re.I
)
# Python also has codecs that are no charsets, such as punycode, which takes quadratic time.
_CHARSETS = re.compile(r"utf-(8|16|32)|ascii|iso|cp\d|koi8|mac-|gb|big5|euc|shift_jis|tis")
_MEANT = {
    "ascii": "cp1252",
    "iso8859-1": "cp1252",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
}
_SNIFF_BYTES = 4096


def text_of(body: bytes, media_type: str, charset: str | None) -> str | None:
    """None if it is binary."""
    codec = next((codec for mark, codec in _MARKS.items() if body.startswith(mark)), None) or _codec(charset)
    if b"\0" in body[:_SNIFF_BYTES] and not (codec or "").startswith(("utf-16", "utf-32")):
        return None
    is_markup = media_type.endswith(("html", "xml")) or not media_type
    if not codec and is_markup and (declared := _DECLARED.search(body[:_SNIFF_BYTES])):
        codec = _codec(declared[1].decode())
        codec = "utf-8" if codec and codec.startswith("utf") else codec  # it was readable as ASCII
    if not codec:
        with suppress(UnicodeError):
            return body.decode()
        if not (media_type.startswith("text/") or media_type.endswith(("xml", "json", "javascript"))):
            return None
        loose = body.decode(errors="replace")
        is_mostly_utf8 = len(body) - len(loose) > loose.count("\ufffd")
        codec = "utf-8" if is_mostly_utf8 else "cp1252"
    return well_formed(body.decode(codec, "replace"))


def _codec(label: str | None) -> str | None:
    name = normalize_encoding((label or "").lower()[:40].encode("ascii", "ignore").decode())
    name = {"windows_874": "cp874", "windows_31j": "cp932"}.get(name, aliases.aliases.get(name, name))
    # Before the lookup, as Python remembers every name that it has been asked for.
    if name not in aliases.aliases.values() and name not in ("cp874", "koi8_u"):
        return None
    with suppress(LookupError):
        name = codecs.lookup(name).name
        return _MEANT.get(name, name) if _CHARSETS.match(name) else None
    return None
