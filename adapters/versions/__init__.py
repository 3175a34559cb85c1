"""Agent folders under git."""
