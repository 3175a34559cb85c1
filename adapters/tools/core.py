"""The tools that every agent has."""

from adapters.tools.ask_user import AskUser
from adapters.tools.bash import Bash
from adapters.tools.edit_file import EditFile
from adapters.tools.grep import Grep
from adapters.tools.list_files import ListFiles
from adapters.tools.read_file import ReadFile
from adapters.tools.todo import Todo
from adapters.tools.write_file import WriteFile
from ports.tools import Tool


def core_tools() -> list[Tool]:
    return [AskUser(), Bash(), EditFile(), Grep(), ListFiles(), ReadFile(), Todo(), WriteFile()]
