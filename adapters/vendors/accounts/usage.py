"""What `/usage` prints. No vendor documents it, so whatever is not clear gives no figure."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from adapters.vendors.accounts.limits import quota_of
from adapters.vendors.accounts.resets import moment_of, reset_in
from adapters.vendors.output import parse_object
from ports.accounts import Limit, Quota
from ports.values import JsonObject

_CLAUDE_LINE = re.compile(
    r"^ *Current (?:(?P<session>session)|week(?: \((?P<scope>[\w .-]{1,40})\))?): *"
    r"(?P<percent>\d{1,3}(?:\.\d+)?)% (?P<sense>used|left)(?P<rest>.{0,200})",
    re.IGNORECASE | re.MULTILINE,
)
_FILLERS = ("all", "models", "model", "only")
_MOST_LIMITS = 32


class UsageQuestion(NamedTuple):
    args: tuple[str, ...]
    read: Callable[[str, float], list[Quota]]  # from its output and the time


def _claude(output: str, now: float) -> list[Quota]:
    text = next((said for frame in _frames(output) if isinstance(said := frame.get("result"), str)), output)
    scopes: dict[str, list[Limit]] = {"*": []}
    for line in list(_CLAUDE_LINE.finditer(text))[:_MOST_LIMITS]:
        words, share = _words(line["scope"] or ""), min(float(line["percent"]) / 100, 1)
        name = "-".join(("5h" if line["session"] else "weekly", *words))
        remaining = round(1 - share if line["sense"].lower() == "used" else share, 6)
        scopes.setdefault(_glob(words), []).append(Limit(name, remaining, reset_in(line["rest"], now)))
    shared = scopes.pop("*")
    own = [quota_of(glob, [*shared, *limits]) for glob, limits in scopes.items()]
    return [quota_of("*", shared), *own] if shared else own


def _agy(output: str, now: float) -> list[Quota]:
    for frame in _frames(output):
        match frame:
            case {"command": {"data": {"groups": list(groups)}}}:
                return [quota for group in groups[:_MOST_LIMITS] for quota in _agy_group(group, now)]
    return []


def _agy_group(group: object, now: float) -> list[Quota]:
    """Its name, such as "Claude and GPT models", says which models draw on it."""
    match group:
        case {"name": str(name), "buckets": list(buckets)}:
            limits = [limit for bucket in buckets[:_MOST_LIMITS] if (limit := _agy_limit(bucket, now))]
            families = filter(None, map(_words, re.split(r",| and ", name[:200])))
            return [quota_of(_glob(words), limits) for words in families if limits]
    return []


def _agy_limit(bucket: object, now: float) -> Limit | None:
    match bucket:
        case {"remaining_fraction": bool()} | {"disabled": True}:
            return None
        case {"window": str(window), "remaining_fraction": int(left) | float(left), **rest} if 0 <= left <= 1:
            name = "-".join(_words(window[:40]))
            return Limit(name, round(float(left), 6), moment_of(str(rest.get("reset_time")), now))
    return None


def _frames(output: str) -> Iterator[JsonObject]:
    """It may be indented, or have other lines around it."""
    return filter(None, map(parse_object, (output[output.find("{") :], *output.splitlines()[:200])))


def _words(name: str) -> list[str]:
    return [word for word in re.findall(r"[a-z0-9]+", name.lower()) if word not in _FILLERS]


def _glob(words: list[str]) -> str:
    return "*".join(("", *words, ""))


_ASK = ("--print", "/usage", "--output-format", "json")
_NOTHING_ELSE = ("--no-session-persistence", "--setting-sources", "", "--strict-mcp-config", "--tools", "")
QUESTIONS: Mapping[str, UsageQuestion] = {
    "claude-code": UsageQuestion((*_ASK, *_NOTHING_ELSE), _claude),
    "agy": UsageQuestion(_ASK, _agy),
}
