"""The methods about usage."""

from datetime import date

from agentd.rpc.peers import Peer
from agentd.rpc.shapes import Signature
from agentd.service import usage
from agentd.service.requests import Count, Request
from agentd.service.service import Service


class UsageParams(Request, frozen=True):
    since: date | None = None
    until: date | None = None  # by default today, in UTC
    days: Count | None = None  # up to `until`, in place of `since`. By default 30
    by: tuple[usage.Dimension, ...] = usage.DIMENSIONS


METHODS = {"usage/report": Signature(UsageParams, usage.UsageReport)}


class UsageMethods:
    _service: Service
    _peer: Peer

    async def usage_report(self, params: UsageParams) -> usage.UsageReport:
        return await usage.report(self._service.ports, params.by, params.since, params.until, params.days)
