"""The `[console]` table."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from agentd.http.addresses import is_loopback, split_authority, split_listen
from ports.tables import Table


def _listenable(text: str) -> str:
    split_listen(text)
    return text


def _origin(text: str) -> str:
    """As a browser spells it in Origin."""
    scheme, _, authority = text.lower().removesuffix("/").partition("://")
    try:
        host, port = split_authority(authority)
    except ValueError:
        raise ValueError("should be a URL with no path, like https://agents.example.org") from None
    if scheme != "https" and not (scheme == "http" and is_loopback(host)):
        raise ValueError(
            "should start with https://, since a browser keeps a login only there and on loopback"
        )
    is_usual_port = port == (443 if scheme == "https" else 80)
    return f"{scheme}://{authority.rpartition(':')[0] if is_usual_port else authority}"


class ConsoleSettings(Table):
    listen: Annotated[str, AfterValidator(_listenable)] | None = None
    url: Annotated[str, AfterValidator(_origin)] | None = None
    login_days: Annotated[float, Field(gt=0, le=365)] = 7

    @model_validator(mode="after")
    def _reachable(self) -> Self:
        if self.url and not self.listen:
            raise ValueError("url needs listen, so that its proxy has a fixed address to forward to")
        if self.listen and not self.url and not is_loopback(split_listen(self.listen)[0]):
            raise ValueError("listen is not on loopback, so url must name the https:// proxy in front of it")
        return self
