"""Text as editors and shells save it: UTF-8, unless a byte order mark says otherwise."""

import codecs

# UTF-32 comes first, because its mark starts with that of UTF-16.
_WIDE = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
)


def wide_encoding(data: bytes) -> str | None:
    """The codec for UTF-16 or UTF-32, if `data` starts with its mark. Decoding with it drops the mark."""
    return next((name for marks, name in _WIDE if data.startswith(marks)), None)


def decoded(data: bytes, errors: str = "strict") -> str:
    """Without the mark."""
    return data.decode(wide_encoding(data) or "utf-8-sig", errors)
