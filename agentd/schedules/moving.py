"""A lone daemon's schedules, on their way into a cluster."""

import os

import msgspec
from msgspec.structs import replace

from agentd.schedules.records import Schedule
from agentd.schedules.store import SCHEDULES
from agentd.service.placement import host_for
from ports.cluster import ClusterSettings


def pinned(cluster: ClusterSettings, kind: str, data: bytes) -> bytes:
    """An item of the shelf, as it would be had it been made on this host of the cluster. Blocks."""
    if kind != SCHEDULES or cluster.temporal is None:
        return data
    try:
        schedule = msgspec.json.decode(data, type=Schedule)
    except msgspec.DecodeError:  # a daemon reports it
        return data
    definition = schedule.definition
    if rights := definition.rights:
        rights = replace(rights, pinned_to=host_for(rights.cwd, rights.bounds.agent, cluster))
        schedule = replace(schedule, definition=replace(definition, rights=rights))
    elif schedule.source != "config":
        schedule = replace(schedule, host=host_for(os.path.realpath(definition.request.cwd), None, cluster))
    return msgspec.json.encode(schedule)
