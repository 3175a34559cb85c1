import pytest

from adapters.notifications.webhook import Webhook

URL = "http://hooks.invalid/ops"


@pytest.fixture
def proxy(receiver, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{receiver.server_port}")
    monkeypatch.setenv("no_proxy", "")
    return receiver


async def test_it_goes_through_the_proxy_with_no_password_from_netrc(proxy, monkeypatch, tmp_path):
    (netrc := tmp_path / "netrc").write_text("default login ana password dummy\n")
    monkeypatch.setenv("NETRC", str(netrc))
    assert await Webhook(URL, None, 30).send("one", b"{}", 0) is None
    [post] = proxy.posts
    assert post.path == URL
    assert not [name for name in post.headers if "authorization" in name.lower()]


async def test_an_unusable_proxy_is_explained_without_the_url(proxy, monkeypatch):
    monkeypatch.setenv("http_proxy", f"socks5://127.0.0.1:{proxy.server_port}")
    failure = await Webhook(URL, None, 30).send("one", b"{}", 0)
    assert "proxy variable" in failure.reason
    assert "hooks.invalid" not in failure.reason
