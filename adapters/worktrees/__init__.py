"""Git worktrees for subagents."""
