"""What a server answered."""

from dataclasses import dataclass

from adapters.web.urls import Url


@dataclass(frozen=True, slots=True)
class Response:
    url: Url
    status: int
    media_type: str = ""
    charset: str | None = None
    body: bytes = b""
    location: str | None = None  # of a redirect, whose body is not read
