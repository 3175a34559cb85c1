"""Which variables are harmless to set and to show."""

import re

from adapters.policy.shell.line import Line

ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\[.*\])?\+?=", re.ASCII | re.DOTALL)

# By convention a lower-case name is the script's own, and no program reads it.
_LOCAL = re.compile(r"(?!npm_|.*_proxy$)[a-z][a-z0-9_]*")
_SHOWN = re.compile(r"HOME|PWD|OLDPWD|PATH|USER|SHELL|TMPDIR|LANG|RANDOM|PIPESTATUS|\d+|[?#$!@*]")
_SWITCH = (
    r"CI|TZ|TERM|COLUMNS|NO_COLOR|FORCE_COLOR|DEBUG|VERBOSE|NODE_ENV|RUST_BACKTRACE|RUST_LOG|CGO_ENABLED"
    r"|PYTHONUNBUFFERED|PYTHONDONTWRITEBYTECODE|PYTHONHASHSEED"
)
_SETTING = re.compile(
    r"(LANG|LC_[A-Z]+)=(C|POSIX|[A-Za-z_]+\.(UTF-8|utf8))"
    rf"|({_SWITCH})=[\w.-]*"
    r"|(GIT_)?PAGER=cat|(GIT_)?EDITOR=true|IFS="
)
_HOLDS_CODE = re.compile(
    r"ENV|BASH_.*|PS4|PROMPT_COMMAND|SHELLOPTS|PAGER|EDITOR|VISUAL"
    r"|GIT_(CONFIG_(PARAMETERS|KEY.*)|.*(PAGER|EDITOR|COMMAND|ASKPASS)|SSH|EXTERNAL_DIFF)"
)


def is_local(name: str) -> bool:
    return bool(_LOCAL.fullmatch(name))


def may_show(name: str) -> bool:
    """Any other could be a secret that was granted to commands."""
    return is_local(name) or bool(_SHOWN.fullmatch(name))


def is_harmless_setting(assignment: str) -> bool:
    return bool(_SETTING.fullmatch(assignment))


def is_harmless_name(name: str) -> bool:
    """Whatever its value."""
    return bool(re.fullmatch(_SWITCH, name))


def note_code_in(assignment: str, line: Line) -> None:
    name = re.split(r"[\[+=]", assignment, maxsplit=1)[0]
    if _HOLDS_CODE.fullmatch(name) and not is_harmless_setting(assignment):
        line.blind(f"setting {name}")
