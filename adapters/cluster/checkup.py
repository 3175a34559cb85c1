"""Who polls a cluster's queues. It starts nothing."""

import time
from collections.abc import Mapping

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.service import RPCError

from adapters.cluster.client import PATIENCE, TemporalError, connect
from adapters.cluster.workflow import host_queue
from ports.checkups import QueueCheckup
from ports.cluster import ClusterSettings

_LATELY = 90  # seconds. A poll lasts a minute, and the server lists it for five


async def check_up(settings: ClusterSettings, environ: Mapping[str, str]) -> QueueCheckup:
    """Raises UsageError, or TemporalError."""
    client = await connect(settings, environ)

    async def pollers(queue: str, kind: TaskQueueType.ValueType) -> int:
        request = DescribeTaskQueueRequest(
            namespace=settings.namespace, task_queue=TaskQueue(name=queue), task_queue_type=kind
        )
        try:
            answer = await client.workflow_service.describe_task_queue(request, timeout=PATIENCE)
        except RPCError as error:
            raise TemporalError(settings, error) from error
        return sum(poller.last_access_time.seconds > time.time() - _LATELY for poller in answer.pollers)

    shared = settings.task_queue
    return QueueCheckup(
        await pollers(shared, TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW),  # which a full worker polls too
        await pollers(host_queue(shared, settings.host_name), TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY),
    )
