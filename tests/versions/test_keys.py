import json

import pytest

from adapters.folders.dotenv import parse_dotenv
from adapters.versions.gathering import KeySources
from tests.folders.support import put

SECRET = "Zq8-private"


def keyring(top, files, environ=None):
    put(top, files)
    sources = KeySources(environ or {}, [], lambda text: parse_dotenv(text, "")[0])
    return sources.around(str(top), str(top / "ana"))


@pytest.mark.parametrize(
    "text",
    [
        '{"apiKey": "Zq8"}',
        '{"api\\u004bey"\n:\n"Zq8-private"}',
        '{"apiKey": "Zq8-private',
        "{apiKey: 'Zq8-private',}",
        '{"apiKey": "Zq8-${REST}"}',
        '{"extraHeaders": {"Authorization": "Bearer Zq8-private"}}',
        '{"extraBody": {"auth": {"list": ["Zq8-private"]}}}',
        '{"endpoint": "https://me:Zq8-private@example.org/v1?api-key=Zq8-other"}',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_literal_key_is_masked_however_it_is_written(tmp_path, text, encoding):
    masked = keyring(tmp_path, {}).masked_file(str(tmp_path), b"runtime.json", text.encode(encoding))
    assert "Zq8" not in masked.decode()
    assert "[key withheld]" in masked.decode()


def test_a_runtime_without_a_key_is_as_it_was(tmp_path):
    runtime = {
        "apiKey": "${MY_KEY}",
        "model": "qwen3",
        "endpoint": "http://127.0.0.1:8080/v1?api-version=2026-01-01",
        "extraHeaders": {"Authorization": "Bearer $OTHER", "X-Title": "ana"},
        "thinkingBudgetTokens": 1024,
    }
    data = json.dumps(runtime).encode()
    ring = keyring(tmp_path, {"ana/runtime.json": runtime}, {"OTHER": SECRET})
    assert ring.masked_file(str(tmp_path), b"runtime.json", data) == data
    assert ring.masked(SECRET.encode()) == b"[key withheld]"


@pytest.mark.parametrize(
    "dotenv",
    [
        f"export A={SECRET} # note\r\n",
        f"\ufeffA='{SECRET}'",
        f'A="{SECRET}',
        f"A={SECRET}\nA=later",
        f"# OLD_KEY={SECRET}",
        f'A="first line\\n{SECRET}"',
        f"URL=postgres://me:{SECRET}@db/app",
        f"A={SECRET}".encode("utf-16"),
    ],
)
def test_a_value_is_known_however_it_is_set(tmp_path, dotenv):
    assert keyring(tmp_path, {"ana/.env": dotenv}).masked(f"({SECRET})".encode()) == b"([key withheld])"


def test_settings_are_left_alone_and_known_shapes_are_not(tmp_path):
    dotenv = "DEBUG=1\nSTAGE=production\nMODEL=gpt-5.5-mini\nURL=http://localhost:8080/v1\nAPI_KEY=ollama\n"
    ring = keyring(tmp_path, {".env": dotenv})
    assert ring.masked(dotenv.encode()) == dotenv.encode()
    assert ring.masked(b"\\nsk-ant-" + b"x" * 30) == b"\\n[key withheld]"
    barred = [b".env", b"tools/.env.local", b"prod.env", b".ssh/id", b".env.example", b"environment.md"]
    assert [ring.bars(str(tmp_path), path) for path in barred] == [True] * 4 + [False] * 2
