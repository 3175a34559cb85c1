from tests.notifications.conftest import receiver
from tests.replay.conftest import tape
from tests.schedules.conftest import bench

__all__ = ["bench", "receiver", "tape"]
