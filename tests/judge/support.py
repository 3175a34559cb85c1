import json

from ports.judge import Case


def verdict(decision, reason="It fits the request."):
    return json.dumps({"decision": decision, "reason": reason})


APPROVED, REJECTED = verdict("approved"), verdict("rejected", "Nobody asked for it.")


def case(command="make test", first="Fix the build.", latest=None, **more):
    return Case(first, latest or first, "bash", {"command": command}, "/srv/project", **more)


def section(text, tag):
    """The lines between a section's tags."""
    lines = text.splitlines()
    assert lines.count(f"<{tag}>") == lines.count(f"</{tag}>") == 1
    return lines[lines.index(f"<{tag}>") + 1 : lines.index(f"</{tag}>")]


def shown(request, tag):
    [text] = request.user_texts
    [line] = section(text, tag)
    return json.loads(line)
