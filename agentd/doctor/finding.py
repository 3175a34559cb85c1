"""What a check reports."""

from typing import Literal, NamedTuple, TypeAlias

Check: TypeAlias = Literal["config", "keys", "model", "vendors", "agents", "sandbox", "socket", "journal"]
Status: TypeAlias = Literal["ok", "warn", "fail", "skipped"]


class Finding(NamedTuple):
    check: Check
    status: Status
    detail: str
    fix: str | None = None  # for each warning and failure

    def excused(self, why: str) -> "Finding":
        """For a fault of this shell's that a daemon's turns may not have."""
        if self.status != "fail":
            return self
        return self._replace(status="warn", detail=f"{self.detail}\n{why}")
