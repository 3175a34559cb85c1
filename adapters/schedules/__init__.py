"""The tool with which a turn keeps schedules."""
