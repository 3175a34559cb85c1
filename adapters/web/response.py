"""What a server answered."""

from msgspec import Struct

from adapters.web.urls import Url


class Response(Struct, frozen=True):
    url: Url
    status: int
    media_type: str = ""
    charset: str | None = None
    body: bytes = b""
    location: str | None = None  # of a redirect, whose body is not read
