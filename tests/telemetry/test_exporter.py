"""What the exporter assumes of the OpenTelemetry SDK and of requests."""

from contextlib import closing

from adapters.telemetry.collector import Collector
from adapters.telemetry.otlp import Exporter


def deliver(url, **headers):
    with closing(Exporter(Collector(url, headers, None, "1"))) as exporter:
        return exporter.send([])


def test_a_redirect_is_no_delivery(receiver, caplog):
    receiver.status = 308
    assert deliver(receiver.url) == "lost"
    assert "set its endpoint to the final address" in caplog.text


def test_netrc_does_not_replace_the_authorization(receiver, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("default login ana password dummy\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    assert deliver(receiver.url, authorization="Bearer ours") == "taken"
    assert receiver.requests[0][1]["authorization"] == "Bearer ours"


def test_a_header_that_the_sdk_dislikes_is_not_logged(receiver, monkeypatch, caplog):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", 'authorization=Token key="hunter2"')
    assert deliver(receiver.url, authorization='Token key="hunter2"') == "taken"
    assert "hunter2" not in caplog.text


def test_the_collectors_own_certificate_beats_the_general_one(receiver, monkeypatch, tmp_path, caplog):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_CERTIFICATE", str(tmp_path / "own.pem"))
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "general.pem"))
    assert deliver(receiver.url.replace("http:", "https:")) == "lost"
    assert "own.pem" in caplog.text  # as the file that is missing
