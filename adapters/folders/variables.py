"""Which variables a runtime.json may use, and which a folder's commands get."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from urllib.parse import urlsplit

from adapters.common.text_files import shown
from adapters.folders.key_files import KeyFiles
from ports.errors import UsageError
from ports.values import well_formed

VARIABLE = re.compile(r"\$(?:\{([A-Za-z_]\w*)\}|([A-Za-z_]\w*))", re.ASCII)

_OFFICIAL_HOSTS = {
    "openai": "api.openai.com",
    "anthropic": "api.anthropic.com",
    "gemini": "generativelanguage.googleapis.com",
}
_USUAL_KEYS = {
    "api.openai.com": ("OPENAI_API_KEY",),
    "api.anthropic.com": ("ANTHROPIC_API_KEY",),
    "generativelanguage.googleapis.com": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
}
_SHORTEST_REAL_KEY = 8  # a shorter one, such as "none", turns up in other values by chance


def names_in(text: str) -> list[str]:
    return [braced or bare for braced, bare in VARIABLE.findall(text)]


def usual_keys(provider: str, endpoint: str | None) -> tuple[str, ...]:
    """The variables that hold the key for a vendor's official endpoint. Empty for any other."""
    url = urlsplit(endpoint or f"https://{_OFFICIAL_HOSTS[provider]}")
    return _USUAL_KEYS.get(url.netloc.lower(), ()) if url.scheme == "https" else ()


@dataclass(frozen=True, slots=True, repr=False)
class DaemonKeys:
    environ: Mapping[str, str]
    by_base_url: Mapping[str, str]

    def sent_to(self, provider: str, endpoint: str | None) -> tuple[str, ...]:
        """The variables that go there anyway, so that an untrusted folder gains nothing by naming them."""
        target = (endpoint or f"https://{_OFFICIAL_HOSTS[provider]}").rstrip("/")
        paired = (name for url, name in self.by_base_url.items() if url.rstrip("/") == target)
        return (*usual_keys(provider, endpoint), *paired)

    def model_keys(self) -> list[str]:
        """The values of the keys that the operator's own models may use."""
        names = [*self.by_base_url.values(), *(name for names in _USUAL_KEYS.values() for name in names)]
        return [self.environ.get(name, "") for name in names]


@dataclass(frozen=True, slots=True, repr=False)
class Variables:
    files: KeyFiles
    daemon: DaemonKeys

    def substitute(self, text: str, setting: str, lent: Collection[str] = ()) -> str:
        return VARIABLE.sub(lambda found: self.value(found[1] or found[2], setting, lent), text)

    def value(self, name: str, setting: str, lent: Collection[str] = ()) -> str:
        """Of the daemon's variables, an untrusted folder gets only those that are `lent`."""
        if name in self.files.variables:
            return self.files.variables[name]
        value = self.daemon.environ.get(name, "")
        if value and not self.files.trusted and name not in lent:
            raise self.refusal(f"{setting} uses ${name}, which is the daemon's", f"set {name} in its .env")
        return well_formed(value)

    def is_borrowed(self, name: str) -> bool:
        return name not in self.files.variables and bool(self.daemon.environ.get(name))

    def refusal(self, problem: str, fix: str) -> UsageError:
        standing = "has changed since it was trusted" if self.files.trust == "changed" else "is not trusted"
        return UsageError(
            f"{self.files.runtime_path}: {problem}, and the folder {standing}; "
            f"{fix}, or read it and run `agentd trust {shown(self.files.place.folder)}`"
        )

    def for_commands(self, key_texts: Collection[str]) -> dict[str, str]:
        """The folder's variables, less the model's key. `key_texts` are runtime.json's words for that."""
        known = {**self.daemon.environ, **self.files.variables}
        names = {name for text in key_texts for name in names_in(text)}
        literal = [text.strip().removeprefix("Bearer ") for text in key_texts]
        keys = {key.strip() for key in (*literal, *(known.get(name, "") for name in names))}
        keys = {*keys, *self.daemon.model_keys()} - {""}
        return {
            name: value
            for name, value in self.files.variables.items()
            if name not in names
            and not any(key in value if len(key) >= _SHORTEST_REAL_KEY else key == value for key in keys)
        }
