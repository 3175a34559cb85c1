"""What the router says of a model without asking it."""

import pytest

from adapters.script.model import ScriptModel
from tests.models.support import KEY

LOCAL = {"api": "openai-chat", "base_url": "http://127.0.0.1:1/v1"}


@pytest.mark.parametrize(
    ("name", "table", "window"),
    [
        ("openai/gpt-4o", {}, 128_000),
        ("openai/gpt-4o", {"context_window": 9}, 9),
        ("ollama/gpt-4o", {}, None),
    ],
)
async def test_the_window_is_the_configs_or_else_the_sellers(make_router, name, table, window):
    router = make_router(models={name: table}, environ={"OPENAI_API_KEY": KEY})
    assert (await router.describe(name, "/")).context_window == window


@pytest.mark.parametrize(
    ("keys", "counts"),
    [
        ({}, True),
        ({"reasoning_field": "none"}, False),
        ({"reasoning_replay": "omit"}, False),
        ({"reasoning_field": "none", "reasoning_replay": "think_tags"}, True),
        ({"reasoning_field": "none", "api": "openai-responses"}, True),
    ],
)
async def test_reasoning_counts_where_it_is_sent_back(make_router, keys, counts):
    assert (await make_router({"p": LOCAL | keys}).describe("p/m", "/")).counts_reasoning is counts


@pytest.mark.parametrize("name", ["ollama/m", "script/s.json"])
async def test_a_table_describes_any_providers_model(make_router, tmp_path, name):
    (tmp_path / "s.json").write_text("[]")
    table = {"context_window": 8000, "images": False, "image_side": 64}
    router = make_router(models={name: table}, extra={"script": ScriptModel()})
    info = await router.describe(f"{name}/low", str(tmp_path))
    assert (info.context_window, info.sees_images, info.image_side) == (8000, False, 64)


async def test_key_variables(make_router):
    providers = {"set": LOCAL | {"api_key_env": "SET"}, "unset": LOCAL | {"api_key_env": "UNSET"}}
    assert make_router(providers, environ={"SET": KEY}).key_variables() == {
        "https://api.openai.com/v1": "OPENAI_API_KEY",
        "https://api.anthropic.com": "ANTHROPIC_API_KEY",
        "https://generativelanguage.googleapis.com/": "GEMINI_API_KEY",
        "https://openrouter.ai/api/v1": "OPENROUTER_API_KEY",
        LOCAL["base_url"]: "SET",
    }
