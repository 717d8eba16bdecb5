"""A batch through `maskwright.load(URL)`, beside a bare asyncio client of the `openai` package.

    python benchmarks/remote.py [URL] [--rows 1000]

Without a URL, a stand-in answers each request after 50 ms, so that the clients' own work shows.
"""

import argparse
import asyncio
import json
import multiprocessing
import socket
import time

import openai
from pydantic import BaseModel

import maskwright as mw

CONCURRENCY = 64


class Person(BaseModel):
    name: str
    age: int


def stand_in(listener):
    message = {"role": "assistant", "content": '{"name": "Ada", "age": 36}'}
    choices = [{"index": 0, "finish_reason": "stop", "message": message}]
    body = json.dumps({"data": [{"id": "stand-in", "owned_by": "vllm"}], "choices": choices})
    head = f"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"

    async def answer(reader, writer):
        length = 0
        async for line in reader:
            if line.lower().startswith(b"content-length:"):
                length = int(line.split(b":")[1])
            elif line == b"\r\n":
                await reader.readexactly(length)
                await asyncio.sleep(0.05)
                writer.write(f"{head}\r\n\r\n{body}".encode())
                length = 0

    async def serve():
        await (await asyncio.start_server(answer, sock=listener)).serve_forever()

    asyncio.run(serve())


async def bare(url, name, prompts):
    room, schema = asyncio.Semaphore(CONCURRENCY), Person.model_json_schema()
    form = {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}}
    settings = {"model": name, "response_format": form, "temperature": 0, "max_tokens": 40}

    async def ask(client, prompt):
        async with room:
            messages = [{"role": "user", "content": prompt}]
            reply = await client.chat.completions.create(messages=messages, **settings)
        if reply.choices[0].finish_reason == "stop":
            Person.model_validate_json(reply.choices[0].message.content)

    async with openai.AsyncOpenAI(base_url=url, api_key="none") as client:
        await asyncio.gather(*(ask(client, prompt) for prompt in prompts))


def compare(url, rows):
    model = mw.load(url, max_concurrency=CONCURRENCY)
    settings = {"temperature": 0, "max_tokens": 40, "progress": False}
    ways = {
        "bare": lambda prompts: asyncio.run(bare(url, model.model_name, prompts)),
        "load": lambda prompts: model.generate(prompts, Person, **settings),
    }
    for run in ways.values():
        run(["Warm up."])
    for way, run in [*ways.items()] * 2:
        wall, cpu = time.perf_counter(), time.process_time()
        run([f"{time.time_ns()}: Ada is {row}." for row in range(rows)])
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        print(f"{way}: {wall:.2f} s, and {1000 * cpu / rows:.2f} ms of the client's CPU a row")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("url", nargs="?")
    parser.add_argument("--rows", type=int, default=1000)
    args = parser.parse_args()
    if args.url is None:
        listener = socket.create_server(("127.0.0.1", 0), backlog=4 * CONCURRENCY)
        multiprocessing.Process(target=stand_in, args=[listener], daemon=True).start()
        args.url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
    compare(args.url, args.rows)
