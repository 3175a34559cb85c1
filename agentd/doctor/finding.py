"""What a check reports."""

from typing import Literal, NamedTuple, TypeAlias

Check: TypeAlias = Literal[
    "config", "keys", "model", "vendors", "agents", "mcp", "sandbox", "socket", "journal", "cluster"
]
Status: TypeAlias = Literal["ok", "warn", "fail", "skipped"]


class Finding(NamedTuple):
    check: Check
    status: Status
    detail: str
    fix: str | None = None  # for each warning and failure

    @classmethod
    def of_error(cls, check: Check, error: object) -> "Finding":
        """Its text is a cause and then, after a semicolon, a fix."""
        cause, _, fix = str(error).partition("; ")
        return cls(check, "fail", cause, f"{fix[0].upper()}{fix[1:]}." if fix else "Correct that.")

    def excused(self, why: str) -> "Finding":
        """For a fault of this shell's that a daemon's turns may not have."""
        if self.status != "fail":
            return self
        return self._replace(status="warn", detail=f"{self.detail}\n{why}")
