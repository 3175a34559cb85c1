import pytest

from adapters.telemetry.collector import collector_for
from ports.errors import UsageError
from ports.telemetry import TelemetrySettings

SHARED, OWN = "OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"
URL = "http://collector.invalid:4318"


@pytest.mark.parametrize(
    ("endpoint", "environ", "url"),
    [
        (None, {}, None),
        (URL, {OWN: "http://other.invalid"}, f"{URL}/v1/traces"),
        (f"{URL}/v1/traces", {}, f"{URL}/v1/traces"),
        (None, {SHARED: URL}, f"{URL}/v1/traces"),
        (None, {SHARED: URL, OWN: f"{URL}/spans"}, f"{URL}/spans"),
        ("", {SHARED: URL}, None),
        (URL, {"OTEL_SDK_DISABLED": "TRUE"}, None),
        (None, {SHARED: URL, "OTEL_TRACES_EXPORTER": "none"}, None),
        (None, {SHARED: URL, "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, None),
        (None, {SHARED: "collector:4317"}, None),
    ],
)
def test_acceptance_and_the_exporter_agree_on_where_spans_go(monkeypatch, endpoint, environ, url):
    for name, value in environ.items():
        monkeypatch.setenv(name, value)
    settings = TelemetrySettings(endpoint=endpoint)
    collector = collector_for(settings, environ, "1")
    assert (collector and collector.url, settings.exports) == (url, url is not None)


@pytest.mark.parametrize(
    ("endpoint", "headers", "named"),
    [
        ("collector:4318", "", "telemetry.endpoint"),
        ("http://ana:hunter2@collector.invalid", "", "telemetry.endpoint"),
        (URL, "Bearer hunter2", "OTEL_EXPORTER_OTLP_HEADERS"),
        (URL, "key=hunter2%0Aother", "OTEL_EXPORTER_OTLP_HEADERS"),
    ],
)
def test_a_bad_setting_is_named_and_not_quoted(endpoint, headers, named):
    with pytest.raises(UsageError, match=named) as raised:
        collector_for(TelemetrySettings(endpoint=endpoint), {"OTEL_EXPORTER_OTLP_HEADERS": headers}, "1")
    assert "hunter2" not in str(raised.value)
