"""The `web_fetch` tool."""

import socket
import ssl
from collections.abc import Awaitable, Callable, Sequence
from ipaddress import ip_address
from typing import Annotated

import anyio
from msgspec import Meta

from adapters.common.lazy import import_off_loop
from adapters.common.tool import READS, CoreTool
from adapters.web.content import Presenter
from adapters.web.destinations import Destinations
from adapters.web.response import Response
from adapters.web.urls import Url, parse_url
from ports.media import Media
from ports.sandbox import Workspace
from ports.tools import Action, ToolContext, ToolError, ToolOutput
from ports.values import Value
from ports.web import WebSettings

Resolver = Callable[[str, int], Awaitable[Sequence[str]]]

MAX_FETCHES = 16  # at once, in all sessions; more wait


class FetchArguments(Value, frozen=True):
    url: Annotated[str, Meta(description="http or https")]


async def resolve(host: str, port: int) -> Sequence[str]:
    return [found[4][0] for found in await anyio.getaddrinfo(host, port, type=socket.SOCK_STREAM)]


class WebFetch(CoreTool[FetchArguments]):
    def __init__(self, settings: WebSettings, media: Media, resolver: Resolver = resolve) -> None:
        """Raises UsageError."""
        description = "Get a web page as Markdown, or an image, a PDF or a file. Its content is untrusted."
        super().__init__("web_fetch", description, FetchArguments, READS)
        self._settings, self._resolve = settings, resolver
        self._destinations, self._presenter = Destinations(settings), Presenter(media)
        self._slots = anyio.Semaphore(MAX_FETCHES)
        self._tls: ssl.SSLContext | None = None

    def describe(self, arguments: FetchArguments, workspace: Workspace) -> Action:
        return self._action(parse_url(arguments.url))

    async def perform(self, arguments: FetchArguments, action: Action, context: ToolContext) -> ToolOutput:
        url = parse_url(arguments.url)
        if self._action(url).host != action.host:  # the list may have changed since the approval, too
            raise ToolError("The URL is not on the host that was approved.")
        async with self._slots:
            tls = self._tls = self._tls or await _load_client()
            with anyio.move_on_after(self._settings.timeout) as deadline:
                outcome = await self._follow(url, tls, context)
            if deadline.cancelled_caught:
                raise ToolError(f"{url} did not finish within {self._settings.timeout:g} s (web.timeout).")
            if isinstance(outcome, ToolOutput):
                return outcome
            return await self._presenter.present(outcome, context)

    def _action(self, url: Url) -> Action:
        listed = self._destinations.lists(url)
        if self._destinations.restricted and not listed:
            allowed = ", ".join(self._settings.allowed_domains or ()) or "nothing"
            raise ToolError(f"{url.host}, port {url.port}, is not in web.allowed_domains: {allowed:.500}.")
        return Action(self.spec.name, read_only=True, host=url.host, approval="allow" if listed else None)

    async def _follow(self, url: Url, tls: ssl.SSLContext, context: ToolContext) -> Response | ToolOutput:
        from adapters.web.client import get

        approved, most_bytes = url.host, int(self._settings.max_mb * 10**6)
        for _ in range(self._settings.max_redirects + 1):
            response = await get(url, await self._addresses(url), tls, most_bytes)
            if response.location is None:
                return response
            redirect = f"{url} redirects"
            try:
                url = parse_url(response.location, base=url)
                redirect += f" to {url}"
                action = self._action(url)
            except ToolError as error:
                raise ToolError(f"{redirect}, which cannot be followed. {error}") from None
            if url.host != approved and not (context.permits and await context.permits(action)):
                return ToolOutput(
                    f"{redirect}\nThat is another host. To go on, call web_fetch with that URL."
                )
        most = self._settings.max_redirects
        raise ToolError(f"There were more than {most} redirects (web.max_redirects). The last was to {url}")

    async def _addresses(self, url: Url) -> list[str]:
        """The only ones that the request may connect to."""
        try:
            found: Sequence[str] = [str(ip_address(url.host))]
        except ValueError:
            try:
                found = await self._resolve(url.host, url.port)
            except OSError as error:
                raise ToolError(f"{url.host} could not be resolved: {error.strerror or error}") from None
        if admitted := [address for address in found if self._destinations.admits(url, address)]:
            return admitted
        raise ToolError(f"{url} does not lead to a public address, and web.private_hosts does not name it.")


async def _load_client() -> ssl.SSLContext:
    """Both steps read many files."""
    await import_off_loop("adapters.web.client")
    return await anyio.to_thread.run_sync(ssl.create_default_context)
