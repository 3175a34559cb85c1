"""What is hidden in the home directory: every dot entry that is not known to be harmless."""

import os
from collections.abc import Iterator
from contextlib import suppress

from adapters.common.paths import is_within
from adapters.policy.workspace_access import too_wide_to_hide

# Hidden even when absent, and even inside something that is visible.
_CREDENTIALS = (
    ".ssh .gnupg .aws .azure .kube .docker .netrc .git-credentials .npmrc .pypirc .pgpass .password-store "
    ".cargo/credentials .cargo/credentials.toml .gem/credentials .m2/settings.xml .m2/settings-security.xml "
    ".gradle/gradle.properties .config/gcloud .config/gh .config/git/credentials .config/anthropic "
    ".cache/huggingface/token .cache/huggingface/stored_tokens .local/share/keyrings "
    ".local/share/uv/credentials .claude/.credentials.json .claude.json .codex/auth.json .gemini"
).split()
_SYSTEM_CREDENTIALS = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/run/secrets")
_HARMLESS = (
    ".gitattributes .config/git .editorconfig .terminfo .tool-versions .python-version .nvmrc "
    ".asdf .local/share/mise .config/mise/config.toml .nix-profile .local/state/nix .linuxbrew "
    ".local/bin .local/lib .local/lib64 .local/include .local/libexec "
    ".pyenv .virtualenvs .venvs .conda/envs .pixi/bin .pixi/envs .rye/py .rye/shims .local/pipx "
    ".local/share/pipx .local/share/uv/python .local/share/uv/tools .local/share/virtualenvs "
    ".local/share/pypoetry/venv .local/share/hatch/env .cache/pypoetry/virtualenvs "
    ".rustup .cargo .nvm .volta .fnm .nodenv .npm-global .bun .deno/bin .yarn/berry/cache "
    ".local/share/fnm .local/share/pnpm .cache/node/corepack .cache/ms-playwright "
    ".sdkman .jenv .jdks .m2/repository .m2/wrapper .gradle/caches .gradle/jdks .gradle/wrapper "
    ".rbenv .rvm .gem .local/share/gem/ruby .goenv .ghcup .cabal/bin .cabal/store .opam .elan .juliaup "
    ".dotnet/tools .nuget/packages"
).split()
_HARMLESS_PREFIXES = (".gitconfig", ".gitignore")  # with the files that they include


def credential_stores(home: str) -> list[str]:
    named = [os.path.join(home, name) for name in _CREDENTIALS] + list(_SYSTEM_CREDENTIALS)
    return [path for path in map(os.path.realpath, named) if _can_hide(path, home)]


def dot_entries(home: str) -> tuple[list[str], list[str]]:
    """Those to hide, resolved, and the harmless paths to keep in sight, as they are named."""
    entries = [name for name in _names(home) if name.startswith(".")]
    kept = [name for name in _HARMLESS if name.partition("/")[0] in entries]
    kept += [
        name
        for name in entries
        if name.startswith(_HARMLESS_PREFIXES) or os.path.isfile(os.path.join(home, name, "pyvenv.cfg"))
    ]
    harmless = [path for name in kept if os.path.exists(path := os.path.join(home, name))]
    hidden = (path for name in entries for path in _hide(os.path.join(home, name), harmless))
    return [path for path in hidden if _can_hide(path, home)], harmless


def _hide(path: str, harmless: list[str]) -> Iterator[str]:
    if path in harmless:
        return
    real = os.path.realpath(path)
    below = (kept for kept in harmless if is_within(kept, path))
    if all(os.path.realpath(kept) == real + kept.removeprefix(path) for kept in below):
        yield real
        return
    # Hiding the whole directory would also hide the symlink that leads to something harmless.
    for name in _names(path):
        yield from _hide(os.path.join(path, name), harmless)


def _can_hide(path: str, home: str) -> bool:
    if is_within(home, path):
        return False
    at_home = os.path.dirname(path) == home or (home != "/" and is_within(path, home))
    return at_home or not too_wide_to_hide(path)


def _names(directory: str) -> list[str]:
    with suppress(OSError):  # a service account often has no home
        return sorted(os.listdir(directory))
    return []
