"""The tools with which a turn starts others."""
