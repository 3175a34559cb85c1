"""`#123` in a chat's message."""

from argparse import Namespace

import anyio.to_thread

from agentd.cli import terminal
from agentd.cli.issue_references import references
from agentd.cli.issues import issues_in
from agentd.client._wire import Json
from agentd.terminal.page import Page


async def issues_named(text: str, cwd: str, page: Page) -> list[Json]:
    """As attachments. The page is told what became of each."""
    if not references(text):
        return []
    page.note("asking gh for the issues in your message")
    told: list[str] = []
    with terminal.progress_told_to(told.append):
        params: Json = {"turn_id": None, "attachments": [], "cwd": cwd}
        attachments = await anyio.to_thread.run_sync(issues_in, text, params, Namespace())
    for line in told:
        page.note(line.removeprefix("agentd: "))
    return attachments
