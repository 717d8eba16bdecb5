"""Runs `maskwright serve` as a process of its own on loopback, for tests and benchmarks."""

import copy
import os
import re
import subprocess
import sys
import tempfile
import time
from functools import cached_property

import httpx
import openai
from prometheus_client.parser import text_string_to_metric_families

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"


class LiveServer:
    """The process starts at once. Whatever needs its address waits until it serves."""

    def __init__(self, model, *flags, key=None):
        self.key = key
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        command = [sys.executable, "-m", "maskwright", "serve", str(model), "--port", "0", *flags]
        self.process = subprocess.Popen(
            [*command, *(("--api-key", key) if key else ())],
            stdout=self._log,
            stderr=self._log,
            env=os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1"},
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self._log.close()

    def with_key(self, key):
        """The same server, as the client with another key sees it."""
        other = copy.copy(self)
        for name in ("http", "client", "anthropic"):
            vars(other).pop(name, None)
        other.key = key
        return other

    @property
    def log(self):
        with open(self._log.name, errors="replace") as file:
            return file.read()

    @cached_property
    def url(self):
        def address():
            assert self.process.poll() is None, self.log
            return re.search(r"Serving .* on (http://\S+)\n", self.log)

        return eventually(address, seconds=600).group(1)

    @cached_property
    def http(self):
        headers = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        return httpx.Client(base_url=self.url, headers=headers, timeout=300, trust_env=False)

    @cached_property
    def client(self):
        return openai.OpenAI(base_url=f"{self.url}/v1", api_key=self.key or "-", max_retries=0)

    @cached_property
    def anthropic(self):
        import anthropic

        return anthropic.Anthropic(base_url=self.url, api_key=self.key or "-", max_retries=0)

    @cached_property
    def model(self):
        return self.client.models.list().data[0].id

    def chat(self, prompt="Hello", *, extra=None, **fields):
        """A greedy chat completion. `extra` holds the fields that OpenAI does not have."""
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        fields = {"temperature": 0, "max_tokens": 64, **fields}
        return self.client.chat.completions.create(
            model=self.model, messages=messages, extra_body=extra, **fields
        )

    def metrics(self):
        """Each sample's value, by its name and then the values of its labels."""
        return {
            ":".join(
                (sample.name.removeprefix("maskwright_"), *sample.labels.values())
            ): sample.value
            for family in text_string_to_metric_families(self.http.get("/metrics").text)
            for sample in family.samples
        }

    def wait_for(self, **gauges):
        eventually(lambda: gauges.items() <= self.metrics().items())


def eventually(condition, seconds=120):
    """The condition's first true value. The limit only keeps a fault from hanging the run."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"still false after {seconds} s")
        time.sleep(0.02)
    return value


def save_random_model(folder, context=2048, chat_template=None, **sampling_defaults):
    """Saves a tiny model with random weights and SmolLM2's tokenizer."""
    import torch
    from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

    tokenizer = AutoTokenizer.from_pretrained(SMOL)
    tokenizer.chat_template = chat_template or tokenizer.chat_template
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=16,
        intermediate_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        max_position_embeddings=context,
        bos_token_id=tokenizer.bos_token_id,
        eos_token_id=tokenizer.eos_token_id,
    )
    torch.manual_seed(0)
    model = LlamaForCausalLM(config)
    if sampling_defaults:
        model.generation_config.update(do_sample=True, **sampling_defaults)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
