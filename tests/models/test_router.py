import pytest

from ports.errors import UsageError
from ports.model import ModelError
from ports.model_choice import ModelChoice
from tests.models.support import KEY, request_for

LOCAL = {"api": "openai-chat", "base_url": "http://127.0.0.1:1/v1"}


@pytest.mark.parametrize(
    ("name", "choice"),
    [
        ("ollama/qwen3:8b", ModelChoice("ollama/qwen3:8b")),
        ("ollama/qwen3/XHigh", ModelChoice("ollama/qwen3", "xhigh")),
        ("ollama/high", ModelChoice("ollama/high")),
        ("openrouter/anthropic/claude-x/high", ModelChoice("openrouter/anthropic/claude-x", "high")),
    ],
)
async def test_names(make_router, name, choice):
    assert (await make_router(environ={"OPENROUTER_API_KEY": KEY}).describe(name, "/")).choice == choice


@pytest.mark.parametrize(
    ("name", "environ", "clue"),
    [
        ("gpt-4o", {}, "provider/model"),
        ("ollama/", {}, "provider/model"),
        ("ollama/a\ud800", {}, "provider/model"),
        ("antropic/x", {}, "did you mean 'anthropic'"),
        ("openai/x", {}, "OPENAI_API_KEY is not set"),
        ("openai/x", {"OPENAI_API_KEY": " "}, "OPENAI_API_KEY is blank"),
        ("openai/x", {"OPENAI_API_KEY": f"{KEY}\nmore"}, "OPENAI_API_KEY holds a line break"),
        ("openai/x", {"OPENAI_API_KEY": f"“{KEY}”"}, "HTTP header"),
        ("openai/x", {"OPENAI_API_KEY": KEY, "OPENAI_BASE_URL": "localhost:80"}, "OPENAI_BASE_URL must be"),
    ],
)
async def test_an_unusable_model_is_explained(make_router, name, environ, clue):
    with pytest.raises(UsageError, match=clue) as caught:
        await make_router(environ=environ).describe(name, "/")
    assert KEY not in str(caught.value)


@pytest.mark.parametrize(("name", "kind"), [("openai/x", "auth"), ("gone/x", "model_not_found")])
async def test_a_reply_from_a_model_that_is_no_longer_usable_is_a_model_error(make_router, name, kind):
    with pytest.raises(ModelError) as caught:
        await make_router().reply(request_for(name), print)
    assert caught.value.kind == kind


@pytest.mark.parametrize(
    ("providers", "models", "clue"),
    [
        ({"p": {"base_url": "http://x"}}, {}, "no `api`"),
        ({"p": {"api": "gemini"}}, {}, "no `base_url`"),
        ({"anthropic": {"api": "openai-chat"}}, {}, "needs a `base_url`"),
        ({"a/b": LOCAL}, {}, "slash"),
        ({"p": LOCAL | {"base_url": "127.0.0.1:8080"}}, {}, "http or https URL"),
        ({"p": LOCAL | {"base_url": "http://x/v1#top"}}, {}, "http or https URL"),
        ({"p": LOCAL | {"base_url": "http://x:port"}}, {}, "http or https URL"),
        ({"p": LOCAL | {"base_url": f"http://me:{KEY}@x"}}, {}, "no password"),
        ({"p": LOCAL | {"api_key_env": KEY}}, {}, "not the key"),
        ({"p": LOCAL | {"headers": {"X-Key": f"{KEY}\n"}}}, {}, "not a valid header"),
        ({"p": LOCAL | {"extra_body": {"messages": []}}}, {}, "'messages'"),
        ({}, {"olama/x": {}}, "did you mean 'ollama'"),
        ({}, {"ollama/x/high": {}}, "holds an effort"),
    ],
)
async def test_an_incoherent_table_is_refused(make_router, providers, models, clue):
    with pytest.raises(UsageError, match=clue) as caught:
        make_router(providers, models)
    assert KEY not in str(caught.value)


@pytest.mark.parametrize("provider", ["anthropic", "openai", "gemini"])
async def test_one_key_is_enough_for_a_priced_default(make_router, provider):
    router = make_router(environ={"ANTHROPIC_API_KEY": "", f"{provider.upper()}_API_KEY": f"{KEY}\n"})
    assert router.default_model().startswith(f"{provider}/")
    assert (await router.describe(router.default_model(), "/")).priced


async def test_no_key_gives_no_default(make_router):
    assert make_router().default_model() is None


async def test_a_table_overrides_a_built_in_provider_key_by_key(make_router):
    router = make_router({"openai": {"api_key_env": "WORK_KEY"}}, environ={"WORK_KEY": KEY})
    assert (await router.describe("openai/gpt-4o", "/")).priced


async def test_an_extra_provider_gets_its_names_unchanged(make_router):
    class Echo:
        async def describe(self, name, cwd):
            return name, cwd

        async def reply(self, request, on_delta):
            return request

    router, request = make_router(extra={"script": Echo()}), request_for("script//tmp/high")
    assert await router.describe("script//tmp/high", "/work") == ("script//tmp/high", "/work")
    assert await router.reply(request, print) is request
