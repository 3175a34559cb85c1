"""Chromium, and pages that fail their test at any error or breach of the content security policy."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.waiting import PATIENCE

QUIET = "gpu quic background-networking component-update sync".split()
PHONE = {"viewport": {"width": 390, "height": 800}, "is_mobile": True, "has_touch": True}
DESK = {"viewport": {"width": 1320, "height": 820}}
REPORT_BREACHES = (
    "addEventListener('securitypolicyviolation', (e) => console.error('CSP', e.violatedDirective))"
)


@contextmanager
def chromium():
    program = shutil.which("chromium")
    assert program, "these tests need chromium on PATH"
    expect.set_options(timeout=PATIENCE * 250)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=[f"--disable-{name}" for name in QUIET]
        )


@contextmanager
def page_at(browser, url, device=DESK, *, may_fail_to_load=False):
    complaints = []
    with browser.new_context(**device, reduced_motion="reduce") as context:
        context.add_init_script(REPORT_BREACHES)
        context.on("console", lambda message: complaints.append(message.text))
        context.on("weberror", lambda failure: complaints.append(failure.error.stack))
        context.on(
            "request", lambda sent: sent.url.startswith(url.partition("#")[0]) or complaints.append(sent.url)
        )
        page = context.new_page()
        page.goto(url)
        yield page
    assert [text for text in complaints if not (may_fail_to_load and text.startswith("Failed to load"))] == []
