"""PDFs, with PDFium. Only the child imports this."""

import re
import time
from contextlib import closing
from itertools import islice

import pypdfium2 as pdfium

from adapters.media.jobs import SECONDS, Document, Page, Picture, Unusable
from ports.media import Span

MAX_PAGE_CHARACTERS = 100_000
_MAX_PICTURE_BYTES = 6_000_000  # of all pages together
_MAX_SCALE = 3  # 216 dots an inch
_MAX_OBJECTS = 20_000
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ufffe\uffff]")
_raw = pdfium.raw


def read_document(data: bytes, longest_side: int, span: Span) -> Document:
    enough = time.monotonic() + SECONDS / 2  # some pages are better than a timeout
    document = _open(data)
    total = len(document)
    if span.first > total:
        raise Unusable(f"has no page {span.first}: its last is page {total}")
    pages: list[Page] = []
    room = span.room
    for number in range(span.first, min(span.first + span.count, total + 1)):
        sizes = [len(page.picture.data) for page in pages if page.picture]
        may_draw = len(sizes) < span.images and sum(sizes) < _MAX_PICTURE_BYTES
        page, is_whole = _read_page(document, number, longest_side if may_draw else None)
        room -= len(page.text.encode()) + 1
        if pages and (room < 0 or (span.resumable and not is_whole)):
            break
        pages.append(page)
        if time.monotonic() > enough:
            break
    return Document(tuple(pages), total)


def _open(data: bytes) -> pdfium.PdfDocument:
    try:
        document = pdfium.PdfDocument(data)
        document.init_forms()
    except pdfium.PdfiumError as error:
        if error.err_code in (_raw.FPDF_ERR_PASSWORD, _raw.FPDF_ERR_SECURITY):
            raise Unusable("is an encrypted PDF; use a copy that needs no password") from None
        raise Unusable("is a damaged or incomplete PDF") from None
    return document


def _read_page(document: pdfium.PdfDocument, number: int, longest_side: int | None) -> tuple[Page, bool]:
    """With no side, nothing is drawn. The flag is false if something should have been."""
    picture = None
    try:
        with closing(document[number - 1]) as page:
            text = _text(page)
            has_fields = bool(document.formenv) and _raw.FPDFPage_GetAnnotCount(page) > 0
            is_visual = has_fields or _is_visual(page, len(text))
            if is_visual and longest_side:
                picture = _draw(page, longest_side)
    except pdfium.PdfiumError:
        return Page(f"[Page {number} is damaged, and was left out.]"), True
    if picture:
        remark = ", also shown as an image" if text else ", shown as an image"
    elif is_visual:
        remark = ": its scan or figures were left out, as there are too many"
    else:
        remark = "" if text else " is blank"
    return Page(f"[Page {number}{remark}]\n{text}".rstrip(), picture), picture is not None or not is_visual


def _text(page: pdfium.PdfPage) -> str:
    with closing(page.get_textpage()) as layer:
        text = _CONTROL.sub("", layer.get_text_range().replace("\ufffe", "-\n")).strip()  # a hyphen's mark
    if (over := len(text) - MAX_PAGE_CHARACTERS) > 0:
        return f"{text[:MAX_PAGE_CHARACTERS]}\n[{over} more characters of this page were left out.]"
    return text


def _is_visual(page: pdfium.PdfPage, characters: int) -> bool:
    """Whether its text alone would mislead: a scan, large images, or a drawing with a few labels."""
    objects = strokes = 0
    covered = 0.0
    for each in islice(page.get_objects(), _MAX_OBJECTS):
        objects += 1
        strokes += each.type in (_raw.FPDF_PAGEOBJ_PATH, _raw.FPDF_PAGEOBJ_SHADING)
        if each.type == _raw.FPDF_PAGEOBJ_IMAGE:
            left, bottom, right, top = each.get_bounds()
            covered += (right - left) * (top - bottom)
    if not characters:
        return objects > 0
    width, height = page.get_size()
    is_sparse = characters < 200 and (covered > 0 or strokes >= 5)
    return is_sparse or covered > 0.3 * width * height or strokes * 25 > max(characters, 500)


def _draw(page: pdfium.PdfPage, longest_side: int) -> Picture:
    from adapters.media.pictures import MAX_SIDE, encode

    side = min(longest_side, MAX_SIDE) - 0.01  # the renderer rounds up
    bitmap = page.render(scale=min(side / max(page.get_size()), _MAX_SCALE))
    return encode(bitmap.to_pil().convert("RGB"), lossless=False)
