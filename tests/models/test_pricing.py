import genai_prices
import pytest
from genai_prices.data import providers

from adapters.models.pricing import Price
from adapters.models.tokens import Tokens
from ports.errors import UsageError
from tests.models.conftest import Client
from tests.models.streams import stream

PRICES = {"input_price": 10, "output_price": 100}


@pytest.mark.parametrize("scale", [1, 1000])
@pytest.mark.parametrize("seller", ["anthropic", "openai", "google", "openrouter", "perplexity"])
def test_the_sum_agrees_with_the_librarys_for_every_listed_model(seller, scale):
    sent, received, read, written, long_lived, reasoning = (n * scale for n in (900, 70, 500, 300, 100, 20))
    usage = genai_prices.Usage(
        input_tokens=sent,
        output_tokens=received,
        cache_read_tokens=read,
        cache_write_tokens=written,
        cache_write_1h_tokens=long_lived,
        output_reasoning_tokens=reasoning,
    )
    provider = next(provider for provider in providers if provider.id == seller)
    models = [model for model in provider.models if Price(model, {}).known]
    assert models
    for model in models:
        ours = Price(model, {}).cost(Tokens(sent, received, read, written, long_lived, reasoning))
        assert ours == pytest.approx(float(model.calc_price(usage, provider).total_price)), model.id


async def test_a_built_in_providers_cache_writes_are_priced(make_router, server):
    router = make_router({"anthropic": {"base_url": server.url, "api_key_env": ""}})
    writes = b'"cache_creation_input_tokens":1000,"input_tokens"'
    events = [line.replace(b'"input_tokens"', writes) for line in stream("anthropic", "Hi")]
    usage = (await Client(router, server, "anthropic/claude-sonnet-4-5").ask(events)).usage
    assert usage.input_tokens == 1100
    assert usage.cost_usd == pytest.approx((60 * 3 + 40 * 0.3 + 1000 * 3.75 + 20 * 15) / 1e6)


@pytest.mark.parametrize(("extra", "micro_dollars"), [({}, 3000), ({"cache_read_price": 1}, 2640)])
async def test_the_operators_prices_are_used(connect, api, extra, micro_dollars):
    reply = await connect(api, model=PRICES | extra).ask(stream(api, "Hi"))
    assert reply.usage.cost_usd == pytest.approx(micro_dollars / 1e6)


async def test_unreported_usage_has_no_cost_rather_than_zero(connect, api):
    assert (await connect(api, model=PRICES).ask(stream(api, "Hi", usage=None))).usage.cost_usd is None


@pytest.mark.parametrize(
    ("provider", "model", "priced"),
    [
        ({"base_url": "http://127.0.0.1:1/v1"}, {}, False),
        ({"base_url": "https://gateway.example/v1"}, {}, False),
        ({"base_url": "https://gateway.example/v1"}, {"input_price": 1}, False),
        ({"base_url": "https://gateway.example/v1"}, {"input_price": 0, "output_price": 0}, True),
        ({"base_url": "https://gateway.example/v1", "priced_as": "openai"}, {}, True),
        ({"base_url": "https://api.openai.com/v1"}, {}, True),
        ({"base_url": "https://api.openai.com/v1", "priced_as": ""}, {}, False),
    ],
)
async def test_a_price_belongs_to_the_seller_and_not_to_the_name(make_router, provider, model, priced):
    router = make_router({"openai-ish": {"api": "openai-chat", **provider}}, {"openai-ish/gpt-4o": model})
    assert (await router.describe("openai-ish/gpt-4o", "/")).priced == priced


async def test_an_unknown_seller_is_refused(make_router):
    with pytest.raises(UsageError, match="did you mean 'openai'"):
        await make_router({"ollama": {"priced_as": "opnai"}}).describe("ollama/m", "/")
