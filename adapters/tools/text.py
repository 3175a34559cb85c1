"""Telling text from binary, and showing it."""

import codecs

SNIFF_BYTES = 8192


def text_encoding(opening: bytes) -> str | None:
    """From a file's first bytes; None if it is binary. The codec leaves a byte order mark in the text."""
    if opening.startswith(codecs.BOM_UTF16_LE) and not opening.startswith(codecs.BOM_UTF32_LE):
        return "utf-16-le"
    if opening.startswith(codecs.BOM_UTF16_BE):
        return "utf-16-be"
    return None if b"\0" in opening[:SNIFF_BYTES] else "utf-8"


def numbered(number: int, line: str) -> str:
    return f"{number}\t{line}"


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"
