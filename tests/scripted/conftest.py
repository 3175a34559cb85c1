from contextlib import ExitStack

import pytest

from agentd.testing import ScriptedServer


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda *script, **options: stack.enter_context(ScriptedServer(*script, **options))
