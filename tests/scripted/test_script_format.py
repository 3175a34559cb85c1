import os

import pytest

from ports.errors import UsageError
from ports.script import ScriptedReply, load_script


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("document", ['[\r\n"café"\r\n]\r\n', '{"replies": [{"text": "café"}]}'])
def test_files_load_as_editors_save_them(tmp_path, document, encoding):
    (path := tmp_path / "s.json").write_bytes(document.encode(encoding))
    assert load_script(path).replies == [ScriptedReply(text="café")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "the file is empty"),
        (b'["a",]', "trailing commas"),
        (b'[\n"a"\n"b"]', "line 3, column 1: not valid JSON"),
        (b'["caf\xe9"]', "save the file as UTF-8"),
        (b'"a"', "must be a list of replies"),
        (b"{}", "must be a list of replies"),
        (b'{"reples": []}', "unknown key 'reples'; did you mean 'replies'?"),
        (b'["a", 3]', "replies[1]: a reply is a string or an object"),
        (b'[{"txt": "a"}]', "replies[0]: unknown key 'txt'; did you mean 'text'?"),
        (b'[{"text": "a", "text": "b"}]', "'text' appears twice"),
        (b'[{"calls": [{"name": "a", "argument": {}}]}]', "calls[0]: unknown key 'argument'; did you mean"),
        (b'[{"calls": [{}]}]', "replies[0].calls[0]: Object missing required field `name`"),
        (b'[{"fault": "stal"}]', "replies[0].fault: unknown value 'stal'; did you mean 'stall'?"),
        (b'[{"usage": {"input": 1}}]', "replies[0].usage: unknown key 'input'"),
        (b'[{"usage": {"cached_tokens": 1}}]', "replies[0].usage: input_tokens includes cached_tokens"),
        (b'[{"error": {"status": 200}}]', "replies[0].error.status: Expected `int` >= 400"),
        (b'[{"error": {"status": 500}, "fault": "drop"}]', "not both"),
        (b'[{"repeat": 0}]', "replies[0].repeat"),
        (b'[{"delay": NaN}]', "NaN is not valid JSON"),
        pytest.param(b"[" * 100_000, "while decoding a JSON array", id="deep"),
    ],
)
def test_an_error_names_the_file_the_place_and_the_cause(tmp_path, content, message):
    (path := tmp_path / "s.json").write_bytes(content)
    with pytest.raises(UsageError) as error:
        load_script(path)
    assert str(error.value).startswith(f"script {path}: ")
    assert message in str(error.value)


def test_only_a_regular_file_is_read(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for path in (tmp_path, tmp_path / "pipe"):
        with pytest.raises(UsageError, match="must be a regular file"):
            load_script(path)
    with pytest.raises(UsageError, match="No such file"):
        load_script(tmp_path / "absent")
