"""The process that turns HTML into Markdown. Its input is the page's URL, a newline, and the page."""

import sys
import warnings
from contextlib import suppress
from urllib.parse import urljoin

from bs4 import BeautifulSoup
from markdownify import ATX, MarkdownConverter

_UNSEEN = "script, style, template, svg, iframe, title, [hidden]:not([hidden=until-found])"
# HTML lets these go unclosed, and the parser then puts each inside the one before.
_ENDED_BY = {
    "li": ("li", "p"),
    "dt": ("dt", "dd"),
    "dd": ("dt", "dd"),
    "td": ("td", "th"),
    "th": ("td", "th"),
    "tr": ("tr", "td", "th"),
    "tbody": ("thead", "tr", "td", "th"),
    "p": ("p",),
}


def to_markdown(html: str, url: str) -> str:
    page = BeautifulSoup(html, "html.parser")
    title = " ".join(page.title.get_text().split()) if page.title else ""
    for tag in page.select(_UNSEEN):
        tag.extract()
    _close_tags(page)
    _resolve_links(page, url)
    converter = MarkdownConverter(
        heading_style=ATX,
        bullets="-",
        escape_asterisks=False,
        escape_underscores=False,
        table_infer_header=True,
    )
    try:
        text: str = converter.convert_soup(page).strip()
    except RecursionError:
        text = page.get_text("\n", strip=True)
    return f"Title: {title}\n\n{text}" if title else text


def _close_tags(page: BeautifulSoup) -> None:
    for tag in page.find_all(list(_ENDED_BY)):
        outer = tag
        while outer.parent and outer.parent.name in _ENDED_BY[tag.name]:
            outer = outer.parent
        if outer is not tag:
            outer.insert_after(tag, *tag.next_siblings)


def _resolve_links(page: BeautifulSoup, url: str) -> None:
    if base := page.select_one("base[href]"):
        url = _absolute(url, str(base["href"])) or url
    for name, attribute in (("a", "href"), ("img", "src")):
        for tag in page.select(f"{name}[{attribute}]"):
            tag[attribute] = _absolute(url, str(tag[attribute]))


def _absolute(base: str, link: str) -> str:
    """Empty for what cannot be followed, such as inline data or a place in the same page."""
    with suppress(ValueError):
        if not link.startswith("#") and (url := urljoin(base, link.strip())).startswith(("http", "mailto:")):
            return url
    return ""


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    address, _, source = sys.stdin.buffer.read().decode().partition("\n")
    sys.stdout.buffer.write(to_markdown(source, address).encode(errors="replace"))
