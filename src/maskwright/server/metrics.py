"""The server's and the engine's metrics, in Prometheus's format."""

from collections.abc import Iterator
from itertools import accumulate

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from maskwright.engine import Engine
from maskwright.server.store import StoreMemory

FINISH_REASONS = ("stop", "tool_calls", "closed", "length", "abort", "error")
"""An output that reaches its token limit is "closed" if it is valid, and "length" if cut off."""

_BUCKETS = [float(f"{digits}e{power}") for power in range(-3, 3) for digits in (1, 2.5, 5)]
"""In seconds, from 1 ms to 500 s."""

_GAUGES = {
    "waiting": "Requests that are compiling or have not started to run.",
    "running": "Sequences that hold a KV cache.",
    "cached_tokens": "Tokens in all KV caches.",
    "prefix_cache_tokens": "Tokens that the prefix cache holds.",
}
_COUNTERS = {
    "steps": "Steps of the model.",
    "preemptions": "Sequences that gave up their KV cache to make room.",
    "prompt_tokens": "Tokens in prompts.",
    "prefix_cache_hits": "Tokens in prompts that came from the prefix cache.",
    "generated_tokens": "Tokens in outputs.",
    "drafts_proposed": "Draft tokens that the model checked.",
    "drafts_accepted": "Draft tokens that became output.",
    "tokens_jumped": "Tokens that a constraint forced, and that were not sampled.",
    "tokens_audited": "A sample of the tokens that were chosen under a mask.",
    "tokens_overruled": "Audited tokens at which the mask barred the model's likeliest.",
    "compiles": "Constraints asked for, cache hits included.",
    "compile_cache_hits": "Constraints that were already compiled.",
    "compile_seconds": "Time spent compiling constraints.",
    "masks": "Masks filled.",
    "mask_seconds": "Time spent filling masks.",
}


class Metrics:
    """What requests report as they go. The engine and the process are read at each scrape."""

    def __init__(self, engine: Engine, stored: StoreMemory) -> None:
        self.registry = registry = CollectorRegistry()
        registry.register(_EngineCollector(engine))
        ProcessCollector(registry=registry)
        held = Gauge("maskwright_stored_bytes", "Memory that responses hold.", registry=registry)
        held.set_function(lambda: stored.nbytes)

        self.requests = self._counter("http_requests", "HTTP requests.", "route", "status")
        self.outputs = self._counter("outputs", "Outputs that have ended.", "finish_reason")
        for reason in FINISH_REASONS:  # An alert on a rate misses a series' first event otherwise.
            self.outputs.labels(reason)
        self.request = self._histogram("request_duration", "From a request to its last token.")
        self.first_token = self._histogram("time_to_first_token", "From a request to its first.")
        self.between_tokens = self._histogram("inter_token_latency", "Between an output's steps.")
        self.compile = self._histogram("compile_duration", "The wait for a compiled constraint.")

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"maskwright_{name}", meaning, labels, registry=self.registry)

    def _histogram(self, name: str, meaning: str) -> Histogram:
        name = f"maskwright_{name}_seconds"
        return Histogram(name, meaning, buckets=_BUCKETS, registry=self.registry)


class _EngineCollector(Collector):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def collect(self) -> Iterator[Metric]:
        stats = self._engine.stats()
        for name, meaning in _GAUGES.items():
            yield GaugeMetricFamily(f"maskwright_{name}", meaning, getattr(stats, name))
        for name, meaning in _COUNTERS.items():
            yield CounterMetricFamily(f"maskwright_{name}", meaning, getattr(stats, name))
        bounds = map(floatToGoString, stats.mask_times)
        yield HistogramMetricFamily(
            "maskwright_mask_duration_seconds",
            "The masks of one step.",
            buckets=list(zip(bounds, accumulate(stats.mask_times.values()), strict=True)),
            sum_value=stats.mask_seconds,
        )
        backends = CounterMetricFamily(
            "maskwright_backend_requests", "Constrained requests, by backend.", labels=["backend"]
        )
        for backend, count in stats.backends.items():
            backends.add_metric([backend], count)
        yield backends
        yield GaugeMetricFamily(
            "maskwright_compile_cache_bytes",
            "Memory that compiled constraints hold.",
            self._engine.compiler.cache_info().nbytes,
        )
