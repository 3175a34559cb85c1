"""A provider's table, checked and completed with its defaults."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import get_args
from urllib.parse import urlsplit

from adapters.models.known_providers import BASE_URL_VARIABLES, BUILT_IN, OFFICIAL_URLS, host_defaults
from ports.errors import UsageError, key_advice
from ports.providers import Api, ProviderSettings

_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_HEADER_VALUE = re.compile(r"[ -~]*")
_VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_CONVERSATION_FIELDS = frozenset(
    (
        "model",
        "stream",
        "tools",
        "messages",
        "input",
        "contents",
        "system",
        "instructions",
        "systemInstruction",
    )
)


@dataclass(frozen=True, slots=True)
class Provider:
    name: str
    api: Api
    base_url: str
    settings: ProviderSettings = field(repr=False)
    environ: Mapping[str, str] = field(repr=False)
    # Only the vendor's own endpoint gets the organisation and headers that its SDK finds in the environment.
    ambient: bool
    source: str = ""  # the runtime.json that describes it, if the config does not

    def check(self) -> None:
        """Raises UsageError if the environment leaves the provider unusable."""
        if not _host(self.base_url):
            raise _bad_url(BASE_URL_VARIABLES[self.name])
        variable = self.settings.api_key_env
        if variable and not self.key:
            state = "blank" if variable in self.environ else "not set"
            raise UsageError(f"provider {self.name!r} needs a key, but {variable} is {state}; {key_advice()}")
        if not _HEADER_VALUE.fullmatch(self.key):
            raise UsageError(
                f"the key in {variable} holds a line break or another character that cannot go in an HTTP "
                "header; set it to the key alone"
            )

    @property
    def key(self) -> str:
        variable = self.settings.api_key_env
        return self.environ.get(variable, "").strip() if variable else ""

    @property
    def host(self) -> str:
        return _host(self.base_url)

    @property
    def address(self) -> str:
        """The base URL without its query, which may hold a secret, and which the SDKs would misplace."""
        return self.base_url.partition("?")[0]

    @property
    def shown_address(self) -> str:
        """A folder can put a variable anywhere in its endpoint's path."""
        return "/".join(self.address.split("/")[:3]) if self.source else self.address

    @property
    def query(self) -> str:
        return self.base_url.partition("?")[2]


def resolve_provider(name: str, table: ProviderSettings | None, environ: Mapping[str, str]) -> Provider:
    where = f"[providers.{name}]"
    if not name or "/" in name:
        raise UsageError(f"{where}: a provider's name cannot be empty or hold a slash; rename it")
    given = table.model_dump(exclude_unset=True, exclude_none=True) if table else {}
    built_in = BUILT_IN.get(name, {})
    merged = built_in | given
    api: Api | None = merged.get("api")
    if api is None:
        raise UsageError(f"{where} has no `api`; set it to one of {', '.join(get_args(Api))}")

    if "base_url" in given:
        base_url = given["base_url"]
        if not _host(base_url):
            raise _bad_url(f"{where} base_url")
    elif built_in and OFFICIAL_URLS[api] != OFFICIAL_URLS[built_in["api"]]:
        raise UsageError(f"{where} changes `api` to {api}, so it needs a `base_url` that speaks it")
    elif not built_in and not given.get("api_key_env"):
        raise UsageError(f"{where} has no `base_url`; set it to the server's address")
    else:
        from_variable = environ.get(BASE_URL_VARIABLES.get(name, ""), "").strip()
        base_url = from_variable or built_in.get("base_url") or OFFICIAL_URLS[api]

    if quirks := host_defaults(_host(base_url)):  # a known host tells more than the provider's name does
        merged = {"api": api, "api_key_env": built_in.get("api_key_env")} | quirks | given
    settings = ProviderSettings(**merged)
    _check_table(where, settings)
    ambient = name in BASE_URL_VARIABLES and "base_url" not in given
    return Provider(name, api, base_url, settings, environ, ambient)


def check_extra_body(where: str, extra_body: Mapping[str, object]) -> None:
    if taken := sorted(_CONVERSATION_FIELDS.intersection(extra_body)):
        raise UsageError(f"{where} extra_body sets {taken[0]!r}, which agentd writes itself; remove it")


def _check_table(where: str, settings: ProviderSettings) -> None:
    check_extra_body(where, settings.extra_body)
    if settings.api_key_env and not _VARIABLE_NAME.fullmatch(settings.api_key_env):
        raise UsageError(
            f"{where} api_key_env must be the name of a variable that holds the key, not the key"
        )
    if settings.api_key_header is not None and not _HEADER_NAME.fullmatch(settings.api_key_header):
        raise UsageError(f'{where} api_key_header must be the name of a header, such as "api-key"')
    if settings.reasoning_text_field in ("role", "content", "tool_calls"):
        raise UsageError(f"{where} reasoning_text_field names a field that has another use; choose another")
    for name, value in settings.headers.items():
        if not _HEADER_NAME.fullmatch(name) or not _HEADER_VALUE.fullmatch(value):
            raise UsageError(
                f"{where} headers: {name!r} is not a valid header; use printable ASCII on one line"
            )


def _host(url: str) -> str:
    """Empty unless the URL is one that requests can go to."""
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.port != 0 and parts.username is None
        host = (parts.hostname or "").encode("idna").decode()
    except ValueError:
        return ""
    return host if usable and url.isprintable() and not {" ", "#"} & set(url) else ""


def _bad_url(source: str) -> UsageError:
    return UsageError(
        f"{source} must be an http or https URL with no password, like http://127.0.0.1:8080/v1"
    )
