"""The `[web]` table."""

import ipaddress
import re

from pydantic import NonNegativeInt, PositiveFloat, field_validator

from ports.tables import Table

HOST_PATTERN = re.compile(
    r"(?:(?P<below>\*\.)?(?P<name>[\w-]+(?:\.[\w-]+)*)\.?|\[(?P<six>[0-9a-fA-F:.]+)\])(?::(?P<port>[0-9]{1,5}))?"
)


class WebSettings(Table):
    allowed_domains: list[str] | None = None  # if set, these need no approval and all others are refused
    private_hosts: list[str] = []  # names, addresses and networks that need not be public
    max_mb: PositiveFloat = 10  # of a body, after decompression
    timeout: PositiveFloat = 30  # seconds, for a request and its redirects
    max_redirects: NonNegativeInt = 5

    @field_validator("allowed_domains")
    @classmethod
    def _domains(cls, entries: list[str] | None) -> list[str] | None:
        for entry in entries or ():
            if not _is_host(entry):
                raise ValueError(f"{entry!r} should look like example.com, *.example.com or example.com:8443")
        return entries

    @field_validator("private_hosts")
    @classmethod
    def _hosts_or_networks(cls, entries: list[str]) -> list[str]:
        for entry in entries:
            if not (_is_network(entry) if "/" in entry else _is_host(entry)):
                raise ValueError(f"{entry!r} should look like wiki.corp, localhost:8080, [::1] or 10.0.0.0/8")
        return entries


def _is_host(entry: str) -> bool:
    found = HOST_PATTERN.fullmatch(entry)
    return found is not None and 0 < int(found["port"] or 1) < 65536


def _is_network(entry: str) -> bool:
    try:
        ipaddress.ip_network(entry)
    except ValueError:
        return False
    return True
