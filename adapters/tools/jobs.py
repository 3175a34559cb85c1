"""The `read_job` and `stop_job` tools."""

from typing import Annotated

from msgspec import Meta

from adapters.common.tool import READS, CoreTool
from ports.background import Jobs
from ports.sandbox import Workspace
from ports.tools import Action, Manifest, ToolContext, ToolError, ToolOutput
from ports.values import Value

DEFAULT_WAIT = 30  # for `until`
MAX_WAIT = 600


def available(jobs: Jobs | None) -> Jobs:
    if jobs is None:
        raise ToolError("There are no background commands here. Run it in the foreground.")
    return jobs


class ReadJobArguments(Value, frozen=True):
    job: Annotated[str, Meta(description="Its id. Omit to list all")] = ""
    wait: Annotated[float, Meta(ge=0, le=MAX_WAIT, description="Seconds to wait for its end")] = 0
    until: Annotated[str, Meta(max_length=1000, description="Wait only until it prints this exact text")] = ""


class ReadJob(CoreTool[ReadJobArguments]):
    """A read: it changes nothing but its place in the output, and after a crash it finds no job."""

    def __init__(self, jobs: Jobs | None) -> None:
        super().__init__("read_job", "Get a background job's state and new output.", ReadJobArguments, READS)
        self._jobs = jobs

    def describe(self, arguments: ReadJobArguments, workspace: Workspace) -> Action:
        if not arguments.job and (arguments.wait or arguments.until):
            raise ToolError("'wait' and 'until' need 'job'. Call read_job with no arguments to list the ids.")
        return Action(self.spec.name, read_only=True)

    async def perform(self, arguments: ReadJobArguments, action: Action, context: ToolContext) -> ToolOutput:
        jobs = available(self._jobs)
        if not arguments.job:
            return ToolOutput("\n".join(jobs.listing(context.session_id)) or "There are no jobs.")
        wait = arguments.wait or (DEFAULT_WAIT if arguments.until else 0)
        return await jobs.read(context.session_id, arguments.job, wait, arguments.until)


class StopJobArguments(Value, frozen=True):
    job: Annotated[str, Meta(description="Its id")]


class StopJob(CoreTool[StopJobArguments]):
    def __init__(self, jobs: Jobs | None) -> None:
        super().__init__("stop_job", "Kill a background job.", StopJobArguments, Manifest(approval="allow"))
        self._jobs = jobs

    def describe(self, arguments: StopJobArguments, workspace: Workspace) -> Action:
        # Not a read, or it would overtake a wait earlier in its batch. But where only reads may run,
        # the jobs are reads too, and so is ending one.
        return Action(self.spec.name, read_only=not workspace.writable)

    async def perform(self, arguments: StopJobArguments, action: Action, context: ToolContext) -> ToolOutput:
        return await available(self._jobs).stop(context.session_id, arguments.job)
