import os

from agentd.service import rewinds

DONE = {"text": "Done."}


def on(**settings):
    return {"snapshots": {"enabled": True, **settings}}


def put(top, files):
    for name, content in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(content)


def picture(top):
    """Each path's mode, and its content or target."""
    paths = (os.path.join(folder, name) for folder, inner, files in os.walk(top) for name in inner + files)
    return {os.path.relpath(path, top): (os.lstat(path).st_mode, _content(path)) for path in paths}


def _content(path):
    if os.path.islink(path):
        return os.readlink(path)
    if not os.path.isfile(path):
        return None
    with open(path, "rb") as file:
        return file.read()


async def rewind(agent, name="s", conversation=False):
    shown = await rewinds.preview(agent.service, name)
    return shown, await rewinds.apply(agent.service, shown.id, shown.digest, conversation=conversation)


def listed(shown):
    return {change.path: change.action for change in shown.changes}
