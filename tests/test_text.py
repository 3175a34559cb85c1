import pytest

from ports.text import decoded


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_byte_order_mark_names_the_encoding_and_is_dropped(encoding):
    assert decoded("\ufeffé = 1".encode(encoding)) == "é = 1"
