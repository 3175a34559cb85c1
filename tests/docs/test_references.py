"""Links, paths and make targets lead somewhere."""

import functools
import os
import re

import pytest

from tests.docs.manual import BLOCKS, PAGES, PROSE, REPOSITORY, SPANS, TABLES, tables

SOURCES = ("adapters", "agentd", "bench", "config", "docs", "ports", "states", "tests")
NOT_PATHS = ("agentd/NAME",)  # a branch


def links(page):
    text = re.sub(r"(`+).+?\1", "", PROSE[page])
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        yield os.path.normpath(os.path.join(os.path.dirname(page), path)) if path else page, anchor


@functools.cache
def anchors(page):
    found = []
    for heading in re.findall(r"^#+ (.*)", PROSE.get(page, ""), re.MULTILINE):
        plain = re.sub(r"[^\w-]", "", re.sub(r"\]\(.*?\)", "", heading).lower().replace(" ", "-"))
        found.append(next(one for n in range(99) if (one := f"{plain}-{n}" if n else plain) not in found))
    return ["", *found]


def test_every_link_resolves():
    assert [
        f"{page}: {target}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not (REPOSITORY / target).exists() or anchor not in anchors(target)
    ] == []


def test_the_readme_leads_to_every_page():
    reached = ["README.md"]
    for page in reached:
        reached += {target for target, _ in links(page) if target in PAGES} - set(reached)
    assert PAGES.keys() - set(reached) == set()


def test_every_row_has_its_headers_columns():
    assert [str(table) for table in TABLES if {len(row) for row in table.rows} != {len(table.header)}] == []


def code():
    """All that is in backquotes or in a shell block, with its page."""
    yield from ((page, span) for page, found in SPANS.items() for span in found)
    yield from ((one.page, one.text) for one in BLOCKS if one.language == "sh")


def test_every_source_path_exists():
    path = re.compile(rf"(?:^| )(?:\./)?((?:{'|'.join(SOURCES)})/[\w./*-]*)")
    named = {(page, found.rstrip("/")) for page, text in code() for found in path.findall(text)}
    assert named
    assert (
        sorted(
            (page, name) for page, name in named if name not in NOT_PATHS and not any(REPOSITORY.glob(name))
        )
        == []
    )


def test_every_module_that_is_run_exists():
    named = {name for _, text in code() for name in re.findall(r"python3? -m ((?:bench|tests)[\w.]*)", text)}
    assert named
    paths = [REPOSITORY / name.replace(".", "/") for name in named]
    assert [
        one for one in paths if not (one.with_suffix(".py").exists() or (one / "__main__.py").exists())
    ] == []


@pytest.mark.parametrize("folder", [*SOURCES, "Makefile"])
def test_every_page_that_the_code_names_exists(folder):
    top = REPOSITORY / folder
    files = [top] if top.is_file() else [*top.rglob("*.py"), *top.rglob("*.toml"), *top.rglob("*.service")]
    named = {(file, page) for file in files for page in re.findall(r"docs/[a-z0-9/-]+\.md", file.read_text())}
    assert [(file, page) for file, page in named if page not in PAGES] == []


def test_the_make_targets_are_the_makefiles():
    targets = set(re.findall(r"^([a-z][a-z-]*):", (REPOSITORY / "Makefile").read_text(), re.MULTILINE))
    [table] = tables("Target")
    assert {name.split()[1] for name in table.names()} == targets
    ours = r"^make ((?:test|bench)-[a-z-]+)"  # others may be the reader's
    assert {name for _, text in code() for name in re.findall(ours, text, re.MULTILINE)} <= targets
