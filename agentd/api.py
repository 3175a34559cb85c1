"""For programs that embed agentd or extend it. docs/architecture/compatibility.md says what is promised."""

from agentd.config import load_settings
from agentd.container import Extensions
from agentd.embedding import Service, open_service
from agentd.http.embedding import serve_runtime
from agentd.http.options import HostOptions
from agentd.http.runtime import Emit, Runtime
from agentd.http.wire import Checkpoint, Grants, Start
from agentd.service.requests import Attachment, RequestedLimits, TurnRequest
from agentd.service.service import Started
from agentd.settings import Settings
from ports.clock import Clock
from ports.errors import AgentdError, Conflict, Forbidden, NotFound, Overloaded, StorageError, UsageError
from ports.events import ApprovalDecided
from ports.hooks import Hook, HookOutcome, Moment
from ports.journal import Approval
from ports.judge import Case, Judge, Judgement
from ports.messages import (
    AssistantMessage,
    Image,
    Message,
    Opaque,
    Origin,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
    ToolResults,
    UserMessage,
)
from ports.model import Model, ModelError, ModelInfo, ModelRequest, OnDelta, Reply
from ports.model_choice import ModelChoice
from ports.modes import Mode
from ports.plugins import PolicyCheck
from ports.policy import Verdict
from ports.records import Record
from ports.reminders import PaidNote, Reminder, Said
from ports.sandbox import Command, Exit, Sandbox, Workspace
from ports.tools import Action, Manifest, Tool, ToolContext, ToolError, ToolOutput, ToolSpec
from ports.turns import Denial, Failure, Result, TurnSettings
from ports.usage import Usage
from ports.values import JsonObject

__all__ = [
    "Action",
    "AgentdError",
    "Approval",
    "ApprovalDecided",
    "AssistantMessage",
    "Attachment",
    "Case",
    "Checkpoint",
    "Clock",
    "Command",
    "Conflict",
    "Denial",
    "Emit",
    "Exit",
    "Extensions",
    "Failure",
    "Forbidden",
    "Grants",
    "Hook",
    "HookOutcome",
    "HostOptions",
    "Image",
    "JsonObject",
    "Judge",
    "Judgement",
    "Manifest",
    "Message",
    "Mode",
    "Model",
    "ModelChoice",
    "ModelError",
    "ModelInfo",
    "ModelRequest",
    "Moment",
    "NotFound",
    "OnDelta",
    "Opaque",
    "Origin",
    "Overloaded",
    "PaidNote",
    "PolicyCheck",
    "Reasoning",
    "Record",
    "Reminder",
    "Reply",
    "RequestedLimits",
    "Result",
    "Runtime",
    "Said",
    "Sandbox",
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
    "TurnRequest",
    "TurnSettings",
    "Usage",
    "UsageError",
    "UserMessage",
    "Verdict",
    "Workspace",
    "load_settings",
    "open_service",
    "serve_runtime",
]
