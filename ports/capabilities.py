"""What a client lets its turn use. This only ever narrows the operator's policy."""

from fnmatch import fnmatchcase

from ports.values import Value


class Capabilities(Value, frozen=True, forbid_unknown_fields=True):
    """What is not named is not granted."""

    tools: tuple[str, ...] = ()  # names, in which * stands for any text
    models: tuple[str, ...] = ()  # that it may fall back to, or have images described by
    memory: bool = False
    secrets: tuple[str, ...] = ()  # the variables, of those that commands would get, that they do get
    child_agents: tuple[str, ...] = ()  # the presets and folder agents that it may start; * is any text
    peers: tuple[str, ...] = ()  # remote agents

    def grants_child(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.child_agents)

    def grants_tool(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.tools)
