"""The transition table as a Mermaid diagram, for the docs: `python -m states.diagram`."""

from states.table import EDGES, WORKING, State


def mermaid() -> str:
    lines = ["stateDiagram-v2", f"    [*] --> {State.IDLE}", '    state "any working state" as Working']
    for edge in EDGES:
        sources = [str(state) for state in edge.sources]
        if set(WORKING) <= set(edge.sources):
            sources = [*(str(state) for state in edge.sources if state not in WORKING), "Working"]
        label = f"{edge.trigger} [{edge.guard.__name__}]" if edge.guard else str(edge.trigger)
        lines += [f"    {source} --> {edge.target}: {label}" for source in sources]
    return "\n".join(lines)


if __name__ == "__main__":
    print(mermaid())
