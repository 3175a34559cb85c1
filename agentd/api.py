"""For programs that embed agentd or extend it: the container, and the ports that it wires."""

from agentd.config import load_settings
from agentd.container import Extensions, open_service
from agentd.service.requests import RequestedLimits, TurnRequest
from agentd.service.service import Service, Started
from agentd.settings import Settings
from ports.answers import AnswerReader, Mismatch
from ports.approver import Answer, Approver, Question
from ports.bundle import Ports
from ports.clock import Clock
from ports.errors import AgentdError, Conflict, NotFound, Overloaded, StorageError, UsageError
from ports.feed import Delta, Feed
from ports.hooks import Hook, HookOutcome, Moment
from ports.journal import Journal, Lease
from ports.judge import Judge, Judgement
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
from ports.model import Model, ModelChoice, ModelError, ModelInfo, ModelRequest, Reply
from ports.policy import Policy, Rules, Verdict
from ports.prompt import Prompter
from ports.records import Record
from ports.reminders import Reminder
from ports.sandbox import Command, Exit, Sandbox, SandboxStatus, Workspace
from ports.toolbox import Toolbox
from ports.tools import Action, Tool, ToolContext, ToolError, ToolOutput, ToolSpec
from ports.turns import Result, TurnSettings
from ports.usage import Usage

__all__ = [
    "Action",
    "AgentdError",
    "Answer",
    "AnswerReader",
    "Approver",
    "AssistantMessage",
    "Clock",
    "Command",
    "Conflict",
    "Delta",
    "Exit",
    "Extensions",
    "Feed",
    "Hook",
    "HookOutcome",
    "Image",
    "Journal",
    "Judge",
    "Judgement",
    "Lease",
    "Message",
    "Mismatch",
    "Model",
    "ModelChoice",
    "ModelError",
    "ModelInfo",
    "ModelRequest",
    "Moment",
    "NotFound",
    "Overloaded",
    "Policy",
    "Ports",
    "Prompter",
    "Question",
    "Record",
    "Reminder",
    "Reply",
    "RequestedLimits",
    "Result",
    "Rules",
    "Sandbox",
    "SandboxStatus",
    "Service",
    "Settings",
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
    "Workspace",
    "load_settings",
    "open_service",
]
