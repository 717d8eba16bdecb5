"""Runs `vllm serve` on loopback with telemetry off, for the opt-in tests and the benchmark."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
import openai
from prometheus_client.parser import text_string_to_metric_families

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"

# Without these vLLM posts usage statistics, and opens a socket to a public address.
PRIVATE = {
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "VLLM_HOST_IP": "127.0.0.1",
    "GLOO_SOCKET_IFNAME": "lo",
}
SMALL = {
    "VLLM_CPU_KVCACHE_SPACE": "1",
    "VLLM_CPU_OMP_THREADS_BIND": "nobind",
    "OMP_NUM_THREADS": "1",
}
FLAGS = "--host 127.0.0.1 --dtype float32 --max-model-len 2048 --max-num-seqs 16 --enforce-eager"
START_SECONDS = 900


class VllmServer:
    """A context manager. It serves once it is entered, and no process of it outlives the exit."""

    def __init__(self, model, *flags, plugin=True):
        self.model = str(model)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self._command = [sys.executable, "-m", "vllm.entrypoints.cli.main", "serve", self.model]
        self._command += [*FLAGS.split(), "--port", str(port), *flags]
        self._environment = SMALL | os.environ | PRIVATE | {"MASKWRIGHT_VLLM": str(int(plugin))}
        url = f"http://127.0.0.1:{port}"
        self.http = httpx.Client(base_url=url, timeout=600, trust_env=False)
        self.client = openai.OpenAI(base_url=f"{url}/v1", api_key="-", max_retries=0)

    def __enter__(self):
        self._log = tempfile.NamedTemporaryFile(prefix="vllm-", suffix=".log")
        self._process = subprocess.Popen(
            self._command,
            stdout=self._log,
            stderr=self._log,
            env=self._environment,
            start_new_session=True,
        )
        try:
            deadline = time.monotonic() + START_SECONDS
            while not self.is_healthy():
                if self._process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"vLLM did not start:\n{self.log[-20_000:]}")
                time.sleep(1)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self._process.terminate()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(30)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.wait()
        self._log.close()

    @property
    def log(self):
        return Path(self._log.name).read_text(errors="replace")

    def is_healthy(self):
        try:
            return self.http.get("/health", timeout=30).is_success
        except httpx.TransportError:
            return False

    def chat(self, prompt, *, extra=None, **fields):
        """A chat completion without reasoning. `extra` has the fields that OpenAI does not."""
        return self.client.chat.completions.create(
            model=self.model,
            messages=[{"role": "user", "content": prompt}],
            extra_body={"chat_template_kwargs": {"enable_thinking": False}, **(extra or {})},
            **{"temperature": 0, "max_tokens": 512, **fields},
        )

    def samples(self, name):
        """The labels and the value of each sample of one metric."""
        families = text_string_to_metric_families(self.http.get("/metrics").text)
        return [
            (s.labels, s.value) for family in families for s in family.samples if s.name == name
        ]
