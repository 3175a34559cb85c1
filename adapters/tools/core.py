"""The tools that every agent has."""

from adapters.tools.ask_user import AskUser
from adapters.tools.bash import Bash
from adapters.tools.edit_file import EditFile
from adapters.tools.grep import Grep
from adapters.tools.jobs import ReadJob, StopJob
from adapters.tools.list_files import ListFiles
from adapters.tools.read_file import ReadFile
from adapters.tools.todo import Todo
from adapters.tools.write_file import WriteFile
from ports.background import Jobs
from ports.media import Media
from ports.tools import Tool


def core_tools(jobs: Jobs | None = None, media: Media | None = None) -> list[Tool]:
    """Without `jobs`, the same tools refuse background commands. Without `media`, an image is binary."""
    files: list[Tool] = [EditFile(), Grep(), ListFiles(), ReadFile(media), WriteFile()]
    return [*files, Bash(jobs), ReadJob(jobs), StopJob(jobs), AskUser(), Todo()]
