"""The hooks of other agent CLIs: installing one, and reading what it is given. Standard library on import."""


class Unusable(Exception):
    """A file or a payload that cannot be used, and why."""
