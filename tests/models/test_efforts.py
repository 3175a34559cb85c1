import pytest

from tests.models.support import encoded, values_of


@pytest.mark.parametrize(
    ("api", "model", "effort", "field", "sent"),
    [
        ("openai-responses", "o3", "minimal", "effort", "low"),
        ("openai-responses", "gpt-5-2025-08-07", "minimal", "effort", "minimal"),
        ("openai-responses", "gpt-5.1", "max", "effort", "high"),
        ("openai-responses", "gpt-5.4-mini", "max", "effort", "xhigh"),
        ("openai-responses", "gpt-6.2-sol", "max", "effort", "max"),
        ("openai-chat", "gpt-oss-20b", "medium", "reasoning_effort", "medium"),
        ("anthropic", "claude-3-7-sonnet-latest", "low", "budget_tokens", 2048),
        ("anthropic", "claude-sonnet-4-20250514", "high", "budget_tokens", 16384),
        ("anthropic", "claude-opus-4-5-20251101", "medium", "budget_tokens", 8192),
        ("anthropic", "claude-opus-4-6", "xhigh", "effort", "high"),
        ("anthropic", "claude-opus-4-7", "xhigh", "effort", "xhigh"),
        ("anthropic", "claude-fable-5", "minimal", "effort", "low"),
        ("anthropic", "qwen3", "minimal", "budget_tokens", 1024),
        ("gemini", "gemini-2.5-flash", "max", "thinkingBudget", 24576),
        ("gemini", "gemini-2.5-pro", "max", "thinkingBudget", 32768),
        ("gemini", "gemini-3-pro-preview", "medium", "thinkingLevel", "LOW"),
        ("gemini", "gemini-3-flash-preview", "minimal", "thinkingLevel", "MINIMAL"),
        ("gemini", "gemini-4-argon", "max", "thinkingLevel", "HIGH"),
    ],
)
def test_effort_maps_to_the_one_control_that_the_model_has(api, model, effort, field, sent):
    body = encoded(api, model=model, effort=effort)
    controls = ("effort", "reasoning_effort", "budget_tokens", "thinkingBudget", "thinkingLevel")
    assert {name: values_of(name, body) for name in controls if values_of(name, body)} == {field: [sent]}


@pytest.mark.parametrize(
    ("api", "model"),
    [
        ("openai-chat", "gpt-4o"),
        ("openai-responses", "gpt-4.1-mini"),
        ("anthropic", "claude-3-5-haiku-latest"),
        ("gemini", "gemini-2.0-flash"),
    ],
)
def test_a_model_that_does_not_reason_gets_no_effort_unless_its_table_lists_some(api, model):
    plain = encoded(api, model=model)
    assert encoded(api, model=model, effort="high") == plain
    assert encoded(api, model=model, effort="high", settings={"efforts": ["low"]}) != plain


def test_no_effort_leaves_thinking_to_the_provider(api):
    assert not {"reasoning", "reasoning_effort", "thinking", "generationConfig"} & set(encoded(api))


def test_the_models_table_overrides_what_its_name_suggests():
    settings = {"thinking": "adaptive", "efforts": ["low", "medium"]}
    assert encoded("anthropic", settings=settings, effort="max")["output_config"] == {"effort": "medium"}
