"""Temporal's own integration with the OpenAI Agents SDK, with the tool as an activity."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import timedelta
from uuid import uuid4

from agents import Agent, OpenAIProvider, Runner
from temporalio import activity, openai_agents, workflow
from temporalio.client import Client
from temporalio.worker import Worker

from benchmarks.workloads import page_text

QUEUE = "agents"


@activity.defn
async def page(number: int) -> str:
    """Read one page."""
    return page_text(number)


@workflow.defn
class Reader:
    @workflow.run
    async def run(self, prompt: str) -> str:
        tool = openai_agents.workflow.activity_as_tool(page, start_to_close_timeout=timedelta(seconds=60))
        agent = Agent(name="reader", model="scripted", tools=[tool])
        return (await Runner.run(agent, input=prompt, max_turns=1000)).final_output


class Agents:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def agent(self, prompt: str) -> str:
        return await self._client.execute_workflow(Reader.run, prompt, id=str(uuid4()), task_queue=QUEUE)


@asynccontextmanager
async def serve(variant: str) -> AsyncIterator[Agents]:
    # Otherwise it uploads its traces to OpenAI. The plugin installs a new provider, so only the variable holds.
    os.environ["OPENAI_AGENTS_DISABLE_TRACING"] = "1"
    plugin = openai_agents.OpenAIAgentsPlugin(model_provider=OpenAIProvider(use_responses=False))
    client = await Client.connect(os.environ["BENCH_TEMPORAL"], plugins=[plugin])
    async with Worker(client, task_queue=QUEUE, workflows=[Reader], activities=[page]):
        yield Agents(client)
