"""Agent frameworks as they come, each through a loop of call, result and typed answer."""

import asyncio
from typing import Literal

import anthropic
import openai
import pytest
from pydantic import BaseModel

QUESTION = "What is the weather in Paris?"


class Forecast(BaseModel):
    sky: Literal["rain", "sun"]


@pytest.fixture
def asked():
    return []


@pytest.fixture
def weather(asked):
    def weather(city: Literal["Paris", "Oslo"]) -> str:
        """Looks up the weather."""
        asked.append(city)
        return "It is rain."

    return weather


def openai_client(server):
    return openai.AsyncOpenAI(base_url=f"{server.url}/v1", api_key=server.key, max_retries=0)


@pytest.mark.parametrize("streams", [False, True])
def test_openai_agents(server, weather, asked, streams):
    import agents

    agents.set_tracing_disabled(True)
    agent = agents.Agent(
        name="Forecaster",
        model=agents.OpenAIResponsesModel("smol", openai_client(server)),
        tools=[agents.function_tool(weather)],
        output_type=Forecast,
        model_settings=agents.ModelSettings(
            temperature=0, tool_choice="required", parallel_tool_calls=False
        ),
    )

    async def run():
        if not streams:
            return await agents.Runner.run(agent, QUESTION, max_turns=3)
        result = agents.Runner.run_streamed(
            agent, QUESTION, max_turns=3, auto_previous_response_id=True
        )
        async for _ in result.stream_events():
            pass
        return result

    assert asyncio.run(run()).final_output == Forecast(sky="rain")
    assert asked == ["Paris"]


@pytest.mark.parametrize("wire", ["responses", "messages"])
def test_pydantic_ai(server, weather, asked, wire):
    from pydantic_ai import Agent
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.models.openai import OpenAIResponsesModel
    from pydantic_ai.providers.anthropic import AnthropicProvider
    from pydantic_ai.providers.openai import OpenAIProvider

    if wire == "responses":
        provider = OpenAIProvider(openai_client=openai_client(server))
        model = OpenAIResponsesModel("smol", provider=provider)
    else:
        client = anthropic.AsyncAnthropic(base_url=server.url, api_key=server.key, max_retries=0)
        model = AnthropicModel("smol", provider=AnthropicProvider(anthropic_client=client))

    async def only_until_it_is_asked(context, definition):
        """So small a model would call it for ever."""
        return None if asked else definition

    settings = {"extra_body": {"temperature": 0}, "parallel_tool_calls": False}
    agent = Agent(model, output_type=Forecast, model_settings=settings)
    agent.instrument = False
    agent.tool_plain(prepare=only_until_it_is_asked)(weather)
    assert asyncio.run(agent.run(QUESTION)).output == Forecast(sky="rain")
    assert asked == ["Paris"]
