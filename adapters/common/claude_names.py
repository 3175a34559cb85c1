"""What Claude Code calls the tools that agentd has too."""

CLAUDE_NAMES = {
    "agent": "Task",
    "ask_user": "AskUserQuestion",
    "bash": "Bash",
    "edit_file": "Edit",
    "grep": "Grep",
    "list_files": "Glob",
    "load_skill": "Skill",
    "read_file": "Read",
    "todo": "TodoWrite",
    "web_fetch": "WebFetch",
    "write_file": "Write",
}
