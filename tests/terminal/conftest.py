import math

import pytest

from agentd.terminal import speech
from agentd.terminal.view import View
from tests.terminal.support import Drawn


@pytest.fixture
def drawn(monkeypatch):
    monkeypatch.setattr(speech, "_SHARE_OF_TIME", math.inf)  # so that no frame is skipped
    monkeypatch.delenv("NO_COLOR", raising=False)
    drawn = Drawn(View())
    drawn.event("turn.started")
    return drawn
