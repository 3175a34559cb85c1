import shlex


def hook(point, command, name="check", **keys):
    return {"name": name, "point": point, "command": command, **keys}


def printing(text):
    return f"printf '%s\\n' {shlex.quote(text)}"


async def run_with(rig, hooks, *replies, config=None, **options):
    return await rig.run(*replies, config={"hooks": hooks, **(config or {})}, **options)


def reports(rig):
    return [event.report for event in rig.stored("hook.ran")]
