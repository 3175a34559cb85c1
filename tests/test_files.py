import pytest

from ports.files import replace_file


def test_a_file_that_cannot_be_replaced_is_named_and_not_its_draft(tmp_path):
    path = tmp_path / "missing" / "agentd.service"
    with pytest.raises(FileNotFoundError) as caught:
        replace_file(path, b"")
    assert caught.value.filename == str(path)
