"""The operator's commands, at the points of the loop."""
