"""The node kinds. Importing a kind here is what makes it known to flows."""

from perdure.nodes.agent import Agent
from perdure.nodes.approval import Approval
from perdure.nodes.ask import Ask
from perdure.nodes.branch import Branch
from perdure.nodes.classify import Classify
from perdure.nodes.code import Code
from perdure.nodes.flow import Subflow
from perdure.nodes.http import Http
from perdure.nodes.join import Join
from perdure.nodes.llm import Llm
from perdure.nodes.loop import Loop
from perdure.nodes.map import Map
from perdure.nodes.memory import Memory
from perdure.nodes.retrieve import Retrieve
from perdure.nodes.say import Say
from perdure.nodes.tool import ToolCall
from perdure.nodes.value import Value
from perdure.nodes.wait import Wait

__all__ = [
    "Agent",
    "Approval",
    "Ask",
    "Branch",
    "Classify",
    "Code",
    "Http",
    "Join",
    "Llm",
    "Loop",
    "Map",
    "Memory",
    "Retrieve",
    "Say",
    "Subflow",
    "ToolCall",
    "Value",
    "Wait",
]
