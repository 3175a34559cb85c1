"""`agentd init`: a config or a CI job to start from."""

import os
from argparse import Namespace
from pathlib import Path

from agentd import places
from agentd.cli import terminal
from agentd.cli.commands import Commands
from agentd.cli.exits import FAILED, Exit

_TEMPLATES = Path(__file__).with_name("templates")  # in a checkout, links into config/
_JOBS = {"github": ".github/workflows/agentd.yml", "gitlab": ".gitlab/agentd.yml"}
_NEXT = {
    "config": """\
It changes nothing until you edit it. Next:
  export ANTHROPIC_API_KEY=...    # or OPENAI_API_KEY or GEMINI_API_KEY, or set a model in the file
  agentd doctor
  agentd run "Summarise this directory"
A daemon that is running reads it at its next reload or start.""",
    "github": """\
Next:
  gh secret set ANTHROPIC_API_KEY    # or OPENAI_API_KEY, or GEMINI_API_KEY
  gh variable set AGENTD_SOURCE      # where your agentd is, as in git+https://HOST/PATH@COMMIT
Commit the file to the default branch. Then comment on an issue: /agentd Find the cause, and fix it""",
    "gitlab": """\
Next, add `include: .gitlab/agentd.yml` to .gitlab-ci.yml, and set two CI/CD variables:
  ANTHROPIC_API_KEY    masked; or OPENAI_API_KEY, or GEMINI_API_KEY
  AGENTD_SOURCE        where your agentd is, as in git+https://HOST/PATH@COMMIT
Each merge request then gets a review.""",
}


def register(commands: Commands) -> None:
    sub = commands.add("init", init, "write a commented config, or a job for your CI", "github")
    sub.add_argument("what", nargs="?", choices=tuple(_NEXT), default="config", help="default: config")
    sub.add_argument("--print", action="store_true", help="print the file, and write nothing")


def init(arguments: Namespace) -> int:
    what = arguments.what
    content = (_TEMPLATES / ("config.toml" if what == "config" else f"{what}.yml")).read_bytes()
    if arguments.print:
        terminal.write_bytes(content)
        return 0
    path = _config_path() if what == "config" else _checkout() / _JOBS[what]
    if os.path.lexists(path):
        raise Exit(f"{path} exists, and is left as it is; `agentd init {what} --print` shows the template")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        _create(path, content)
    except OSError as error:
        raise Exit(f"cannot write {path}: {error.strerror}", FAILED) from None
    terminal.show(f"Wrote {path}\n{_NEXT[what]}")
    return 0


def _create(path: Path, content: bytes) -> None:
    with path.open("xb") as file:
        try:
            file.write(content)
            file.flush()
        except OSError:
            path.unlink()  # or the next try would take half a file for the user's
            raise


def _config_path() -> Path:
    first, *others = places.config_candidates()
    if not os.path.lexists(first) and (hidden := next(filter(os.path.lexists, others), None)):
        raise Exit(f"{hidden} is in force, and a new {first} would hide it; edit that one, or copy it there")
    return Path(first)


def _checkout() -> Path:
    try:
        here = Path.cwd()
    except OSError:
        raise Exit("the current directory no longer exists; change to your repository") from None
    for folder in (here, *here.parents):
        if (folder / ".git/HEAD").is_file() or (folder / ".git").is_file():
            return folder
    return here
