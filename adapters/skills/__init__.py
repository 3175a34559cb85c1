"""Skills: SKILL.md files, and the tool that loads one."""
