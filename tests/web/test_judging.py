"""Pure functions: nothing here opens a connection."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from yarl import URL

from adapters.web.charsets import text_of
from adapters.web.destinations import Destinations
from adapters.web.markdown_child import to_markdown
from adapters.web.urls import parse_url
from ports.tools import ToolError
from ports.web import WebSettings


@pytest.mark.parametrize(
    ("written", "normal"),
    [
        (" HTTP://Example.TEST.:80#top ", "http://example.test/"),
        ("https://Bücher.test/é b?q=ü&r=%2F", "https://xn--bcher-kva.test/%C3%A9%20b?q=%C3%BC&r=%2F"),
        ("https://faß。test:8443", "https://xn--fa-hia.test:8443/"),
        ("http://0x7f.1/", "http://127.0.0.1/"),
        ("http://2130706433/", "http://127.0.0.1/"),
        ("http://１２７.0.0.01./", "http://127.0.0.1/"),
        ("http://[0:0::01]:81/", "http://[::1]:81/"),
    ],
)
def test_a_url_has_one_spelling(written, normal):
    assert str(parse_url(written)) == normal


@pytest.mark.parametrize(
    "url",
    [
        *("file:///a", "ftp://a.test", "a.test", "http://", "http:///a", "http://a..test", "http://a.test.."),
        *("http://ana:hunter2@a.test", "http://a.test\\@b.test", "http://a.test\\.b.test", "http://%61.test"),
        *("http://a.test/\r\nX: y", "http://a.test:0", "http://a.test:99999", "http://[::1%25lo]/"),
        *("http://1.2.3.4.5", "http://a.1", "http://[abc]/", "http://a b/", "http://a.test/" + "a" * 8000),
    ],
)
def test_a_doubtful_url_is_refused(url):
    with pytest.raises(ToolError) as raised:
        parse_url(url)
    assert "hunter2" not in str(raised.value)


@given(st.text("a1x0.:/[]@\\#?%é。 ", max_size=12))
def test_the_client_reads_the_host_that_was_judged(rest):
    try:
        url = parse_url(f"http://{rest}")
    except ToolError:
        return
    sent = URL(str(url), encoded=True)
    assert (sent.raw_host, sent.port, parse_url(str(url))) == (url.host, url.port, url)


@pytest.mark.parametrize(
    "address",
    (
        "0.0.0.0 127.0.0.1 10.0.0.1 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 224.0.0.1 240.0.0.1 "
        "255.255.255.255 192.0.0.100 198.18.0.1 :: ::1 fe80::1 fc00::1 fec0::1 ff0e::1 ::ffff:11.1.2.3 "
        "::11.1.2.3 64:ff9b::11.1.2.3 64:ff9b:1::1 2002:b01:203:: 2001::1"
    ).split(),
)
def test_an_allowed_domain_may_not_lead_to_a_private_address(address):
    destinations = Destinations(WebSettings(allowed_domains=["a.test"]))
    assert not destinations.admits(parse_url("http://a.test"), address)


@pytest.mark.parametrize(
    ("settings", "url", "address", "admitted"),
    [
        ({}, "a.test", "11.1.2.3", True),
        ({}, "a.test", "2a00::1", True),
        ({"private_hosts": ["10.0.0.0/8"]}, "a.test", "10.1.2.3", True),
        ({"private_hosts": ["10.0.0.0/8"]}, "a.test", "::ffff:10.1.2.3", False),
        ({"private_hosts": ["wiki.test"]}, "wiki.test", "10.1.2.3", True),
        ({"private_hosts": ["wiki.test"]}, "a.test", "10.1.2.3", False),
        ({"private_hosts": ["[0::1]:81"]}, "[::1]:81", "::1", True),
        ({"private_hosts": ["[0::1]:81"]}, "[::1]:82", "::1", False),
        ({"allowed_domains": ["127.0.0.1"]}, "127.0.0.1:81", "127.0.0.1", True),
        ({"allowed_domains": ["localhost:81"]}, "localhost:81", "::1", True),
        ({"allowed_domains": ["localhost:81", "a.test"]}, "a.test:81", "::1", False),
    ],
)
def test_only_what_is_named_may_be_private(settings, url, address, admitted):
    assert Destinations(WebSettings(**settings)).admits(parse_url(f"http://{url}"), address) == admitted


def test_the_list_matches_whole_labels():
    destinations = Destinations(
        WebSettings(allowed_domains=["A.test.", "*.b.test", "c.test:81", "bücher.test"])
    )
    listed = ["a.test", "a.test:81", "x.y.b.test", "c.test:81", "xn--bcher-kva.test"]
    others = ["x.a.test", "xa.test", "a.test.x", "b.test", "xb.test", "c.test"]
    assert [host for host in listed + others if destinations.lists(parse_url(f"http://{host}"))] == listed


@pytest.mark.parametrize("key", ["allowed_domains", "private_hosts"])
@pytest.mark.parametrize("entry", ["https://a.test", "*", "a.test:0", "10.0.0.1/8", ""])
def test_a_bad_entry_is_named(key, entry):
    with pytest.raises(ValidationError, match="should look like"):
        WebSettings(**{key: [entry]})


@pytest.mark.parametrize(
    ("body", "kind", "charset", "text"),
    [
        (b"\x93caf\xe9\x94", "text/plain", "ISO-8859-1", "“café”"),
        (b"caf\xe9", "text/plain", None, "café"),
        ("éé".encode() + b"\xff", "text/plain", None, "éé\ufffd"),
        ("日本".encode("cp932"), "text/plain", "Shift_JIS", "日本"),
        ("é".encode("utf-16"), "text/plain", "latin1", "é"),
        ("é".encode("utf-16-be"), "text/plain", "UTF-16BE", "é"),
        (b"<meta charset='windows-1251'>\xe4\xe0", "text/html", None, "<meta charset='windows-1251'>да"),
        ("é".encode(), "application/octet-stream", "nonsense", "é"),
        (b"a-b", "text/plain", "punycode", "a-b"),
        (b"a\0b", "text/plain", "utf-8", None),
        (b"\xfd7zXZ", "application/x-xz", None, None),
    ],
)
def test_charsets_are_honoured(body, kind, charset, text):
    assert text_of(body, kind, charset) == text


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ("<head><title>T</title><style>x</style><h1>a_b</h1><script>x</script>", "Title: T\n\n# a_b"),
        ("<base href=/b/><a href=c>d</a> <a href=javascript:x>e</a>", "[d](http://a.test/b/c) e"),
        ("<img alt=a src='data:image/png;base64,AAAA'><p hidden>x</p>", "![a]()"),
        ("<ul><li>a<li>b<ul><li>c</ul><li>d</ul>", "- a\n- b\n  - c\n- d"),
        ("<table><tr><th>a<th>b<tr><td>1<td>2</table>", "| a | b |\n| --- | --- |\n| 1 | 2 |"),
        ("<pre>a\n  b</pre>", "```\na\n  b\n```"),
        pytest.param("<div>" * 1100 + "deep", "deep", id="deep"),
    ],
)
def test_html_becomes_markdown(html, markdown):
    assert to_markdown(html, "http://a.test/") == markdown
