"""For programs that embed agentd or extend it: the container, and the ports that it wires."""

from agentd.config import load_settings
from agentd.container import Extensions, open_service
from agentd.http.embedding import serve_runtime
from agentd.http.options import HostOptions
from agentd.http.runtime import Emit, Runtime
from agentd.http.wire import Checkpoint, Grants, Start
from agentd.service.requests import RequestedLimits, TurnRequest
from agentd.service.service import Service, Started
from agentd.settings import Settings
from ports.activity import Activity
from ports.agent_place import Place
from ports.agents import Agent
from ports.answers import AnswerReader, Mismatch
from ports.approver import Answer, Approver, Question, Wait
from ports.bounds import Bounds, BoundsSource
from ports.bundle import Ports
from ports.capabilities import Capabilities
from ports.clock import Clock
from ports.errors import AgentdError, Conflict, Forbidden, NotFound, Overloaded, StorageError, UsageError
from ports.feed import Delta, Feed
from ports.hooks import Hook, HookOutcome, Hooks, Moment
from ports.journal import Journal, Lease
from ports.judge import Case, Judge, Judgement
from ports.lineage import Lineage
from ports.messages import (
    AssistantMessage,
    Image,
    Message,
    Text,
    ToolCall,
    ToolResult,
    ToolResults,
    UserMessage,
)
from ports.model import Model, ModelError, ModelInfo, ModelRequest, Reply
from ports.model_choice import ModelChoice
from ports.modes import Mode
from ports.plugins import PolicyCheck
from ports.policy import Policy, Rules, Verdict
from ports.prompt import Prompter, Section
from ports.records import Record
from ports.reminders import PaidNote, Reminder, Reminders, Said
from ports.sandbox import Command, Exit, Profile, Sandbox, SandboxStatus, Workspace
from ports.scene import Scene
from ports.scratchpad import Scratchpad
from ports.toolbox import Toolbox
from ports.tools import Action, Manifest, Preview, Tool, ToolContext, ToolError, ToolOutput, ToolSpec
from ports.turns import Result, TurnSettings
from ports.usage import Usage
from ports.values import JsonObject

__all__ = [
    "Action",
    "Activity",
    "Agent",
    "AgentdError",
    "Answer",
    "AnswerReader",
    "Approver",
    "AssistantMessage",
    "Bounds",
    "BoundsSource",
    "Capabilities",
    "Case",
    "Checkpoint",
    "Clock",
    "Command",
    "Conflict",
    "Delta",
    "Emit",
    "Exit",
    "Extensions",
    "Feed",
    "Forbidden",
    "Grants",
    "Hook",
    "HookOutcome",
    "Hooks",
    "HostOptions",
    "Image",
    "Journal",
    "JsonObject",
    "Judge",
    "Judgement",
    "Lease",
    "Lineage",
    "Manifest",
    "Message",
    "Mismatch",
    "Mode",
    "Model",
    "ModelChoice",
    "ModelError",
    "ModelInfo",
    "ModelRequest",
    "Moment",
    "NotFound",
    "Overloaded",
    "PaidNote",
    "Place",
    "Policy",
    "PolicyCheck",
    "Ports",
    "Preview",
    "Profile",
    "Prompter",
    "Question",
    "Record",
    "Reminder",
    "Reminders",
    "Reply",
    "RequestedLimits",
    "Result",
    "Rules",
    "Runtime",
    "Said",
    "Sandbox",
    "SandboxStatus",
    "Scene",
    "Scratchpad",
    "Section",
    "Service",
    "Settings",
    "Start",
    "Started",
    "StorageError",
    "Text",
    "Tool",
    "ToolCall",
    "ToolContext",
    "ToolError",
    "ToolOutput",
    "ToolResult",
    "ToolResults",
    "ToolSpec",
    "Toolbox",
    "TurnRequest",
    "TurnSettings",
    "Usage",
    "UsageError",
    "UserMessage",
    "Verdict",
    "Wait",
    "Workspace",
    "load_settings",
    "open_service",
    "serve_runtime",
]
