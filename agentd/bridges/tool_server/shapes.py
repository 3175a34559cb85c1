"""The tools' arguments and results. No argument can name a mode, a model, a directory or a decision."""

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

# Under the minute after which many clients give up on a call.
Seconds = Annotated[float, Field(ge=0, le=86_400, description="Return status running after this long")]
_USUAL_WAIT = 50


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Run(Arguments):
    prompt: str = Field(description="The whole task: the agent sees nothing of your conversation")
    agent: str = Field("", description="From list_agents. Leave out for the default")
    wait_seconds: Seconds = _USUAL_WAIT


class Continue(Arguments):
    session_id: str
    prompt: str
    wait_seconds: Seconds = _USUAL_WAIT


class Cancel(Arguments):
    turn_id: str


class Wait(Cancel):
    wait_seconds: Seconds = _USUAL_WAIT


class Agent(BaseModel):
    name: str
    model: str | None = None
    problem: str | None = None


class Agents(BaseModel):
    agents: list[Agent]
    has_default: bool


class Outcome(BaseModel):
    session_id: str
    turn_id: str
    status: str = Field(
        description="completed, running, parked, blocked, limit, stopped, failed or cancelled"
    )
    text: str = ""
    steps: int | None = None
    usage: dict[str, Any] | None = None
    denials: list[dict[str, Any]] = []
    error: dict[str, str] | None = None
