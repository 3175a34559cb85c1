"""The scratchpad and its tools."""
