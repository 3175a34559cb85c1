"""Shorthand for scripted replies and for the config that points at them."""

APIS = ("openai-chat", "openai-responses", "anthropic", "gemini")
MODELS = {
    "openai-chat": "chat/qwen3",
    "openai-responses": "responses/gpt-5.5",
    "anthropic": "claude/claude-sonnet-5-5",
    "gemini": "google/gemini-3.5-flash",
}
KEY = "dummy-key-0123456789abcdef"
JOURNAL = {}  # the config's table, which --postgres sets


def call(name, /, **arguments):
    return {"name": name, "arguments": arguments}


def calls(*made, **more):
    return {"calls": list(made), **more}


def bash(command, **more):
    return calls(call("bash", command=command), **more)


def write(path, content="x"):
    return call("write_file", path=path, content=content)


def edit(path, old, new):
    return call("edit_file", path=path, old_string=old, new_string=new)


def config_for(server, **overrides):
    config = {
        "model": MODELS["openai-chat"],
        "providers": {
            MODELS[api].partition("/")[0]: {
                "api": api,
                "base_url": server.base_url(api),
                "api_key_env": "TEST_KEY",
            }
            for api in APIS
        },
        "sandbox": {"kind": "off"},
        **({"journal": JOURNAL} if JOURNAL else {}),
        "daemon": {"stop_grace": 0},
        "retry": {"initial_delay": 0.001},
    }
    return merged(config, overrides)


def merged(base, overrides):
    result = dict(base)
    for key, value in overrides.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if both_tables else value
    return result
