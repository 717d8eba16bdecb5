"""A stream that has nothing to send yet still sends something."""

import asyncio

import httpx
import pytest

from maskwright.engine import Engine, EngineConfig
from maskwright.server import ServerConfig, replies
from maskwright.server.app import create_app

LONG = [{"role": "user", "content": "word " * 600}]


@pytest.fixture(scope="module")
def engine(random_model):
    with Engine(random_model, EngineConfig(max_num_batched_tokens=8)) as engine:
        yield engine


@pytest.mark.parametrize(
    ("wire", "body", "sign"),
    [
        ("chat/completions", {"messages": LONG}, ": keep-alive\n\n"),
        ("responses", {"input": LONG}, "event: response.in_progress\n"),
        ("messages", {"messages": LONG}, "event: ping\n"),
    ],
)
def test_a_stream_is_kept_alive_while_its_prompt_is_read(engine, monkeypatch, wire, body, sign):
    fields = {"stream": True, "max_tokens": 1, "cache_salt": wire}

    async def stream():
        app = httpx.ASGITransport(create_app(engine, ServerConfig(), asyncio.Event()))
        async with httpx.AsyncClient(transport=app, base_url="http://test") as client:
            return await client.post(f"/v1/{wire}", json=body | fields)

    monkeypatch.setattr(replies, "KEEP_ALIVE_SECONDS", 0.001)
    assert asyncio.run(stream()).text.count(sign) > 1
