"""HTTP to one server, through the `openai` package, on an event loop with a thread of its own."""

import asyncio
import os
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from threading import Lock, Thread, current_thread
from typing import Any, TypeVar
from urllib.parse import urlsplit

try:
    import openai
except ImportError as error:
    raise ImportError("a URL needs the openai package: install maskwright[remote]") from error

from maskwright.decoding import RequestError
from maskwright.model.request import EngineClosedError, ServerUnavailableError

Json = dict[str, Any]

_Result = TypeVar("_Result")

_OPENAI_URL = "https://api.openai.com/v1"
_NOT_THE_REQUESTS_FAULT = (401, 403, 404, 408, 429)


class Connection:
    """Its coroutines run on its own loop: hand them to `start`."""

    def __init__(self, url: str, api_key: str | None, timeout: float, max_retries: int) -> None:
        self._url = url.rstrip("/") if urlsplit(url).path.strip("/") else f"{url.rstrip('/')}/v1"
        parts = urlsplit(self._url)
        self.name = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
        """The URL without any password, for messages."""
        self.root = self._url.removesuffix("/v1")
        """Where a server has its own routes, such as `/tokenize`."""
        self._client = _client(self._url, api_key, timeout, max_retries)
        self._loop = asyncio.new_event_loop()
        self._lock, self._is_closed = Lock(), False
        self._thread = Thread(target=self._serve, name="maskwright-remote", daemon=True)
        self._thread.start()

    def start(self, work: Coroutine[Any, Any, _Result]) -> Future[_Result]:
        """Run a coroutine on the loop. Any thread may call this."""
        with self._lock:
            if self._is_closed:
                work.close()
                raise EngineClosedError("the model is closed")
            return asyncio.run_coroutine_threadsafe(work, self._loop)

    def call(self, function: Callable[[], None]) -> None:
        """Run a function on the loop, once all that `start` was given has begun."""
        with self._lock:
            if not self._is_closed:
                # A coroutine takes two turns of the loop to begin.
                self._loop.call_soon_threadsafe(self._loop.call_soon, function)

    def close(self) -> None:
        """Cancel what runs, and end the thread."""
        with self._lock:
            if not self._is_closed:
                self._is_closed = True
                self._loop.call_soon_threadsafe(self._loop.stop)
        if current_thread() is not self._thread:
            self._thread.join()

    async def get(self, path: str) -> Any:
        """The JSON at a path under the URL."""
        with self._errors():
            return await self._client.get(path, cast_to=object)

    async def post(self, path: str, body: Json) -> Any:
        """The JSON reply. Plain data goes both ways, which is faster than the package's models."""
        with self._errors():
            return await self._client.post(path, body=body, cast_to=object)

    async def events(self, path: str, body: Json) -> AsyncGenerator[Any, None]:
        """The JSON of each event in a streamed reply."""
        with self._errors():
            stream = await self._client.post(
                path, body=body, cast_to=object, stream=True, stream_cls=openai.AsyncStream[object]
            )
            async with stream:
                async for event in stream:
                    yield event

    def _serve(self) -> None:
        loop = self._loop
        loop.run_forever()
        loop.run_until_complete(self._wind_down())
        loop.run_until_complete(loop.shutdown_asyncgens())
        loop.close()

    async def _wind_down(self) -> None:
        running = asyncio.all_tasks() - {asyncio.current_task()}
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)
        await self._client.close()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        """Tells a request that is at fault from one that may work later, or with the right key."""
        try:
            yield
        except openai.APIStatusError as error:
            body, status = error.body, error.status_code
            reason = str(body.get("message") or body) if isinstance(body, dict) else str(body)[:300]
            if status < 500 and status not in _NOT_THE_REQUESTS_FAULT:
                raise RequestError(reason, error.param) from None
            advice = ". Give its key as api_key" if status == 401 else ""
            message = f"{self.name} answers with the status {status}: {reason}{advice}"
            raise ServerUnavailableError(message) from None
        except openai.APIConnectionError as error:
            reason = str(error.__cause__ or "") or str(error)
            raise ServerUnavailableError(f"cannot reach {self.name}: {reason}") from None
        except Exception as error:  # An error event, or a connection that broke inside a reply.
            message = f"{self.name} failed in its reply: {error or type(error).__name__}"
            raise ServerUnavailableError(message) from error


def _client(url: str, api_key: str | None, timeout: float, max_retries: int) -> openai.AsyncOpenAI:
    """The package reads keys and headers from the environment, which are for one URL only."""
    settings: Json = {"timeout": openai.Timeout(timeout, connect=5.0), "max_retries": max_retries}
    if url == (os.environ.get("OPENAI_BASE_URL") or _OPENAI_URL).rstrip("/"):
        key = api_key or os.environ.get("OPENAI_API_KEY") or "none"
        return openai.AsyncOpenAI(base_url=url, api_key=key, **settings)
    lines = os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
    ambient = [line.partition(":")[0].strip() for line in lines]
    headers: Json = dict.fromkeys([*ambient, "OpenAI-Organization", "OpenAI-Project"], openai.omit)
    headers = {name: value for name, value in headers.items() if name.lower() != "authorization"}
    headers["Authorization"] = f"Bearer {api_key or 'none'}"
    return openai.AsyncOpenAI(
        base_url=url, api_key=api_key or "none", default_headers=headers, **settings
    )
