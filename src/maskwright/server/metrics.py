"""The engine's running totals, in Prometheus's format."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Gauge, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from maskwright.engine import Engine
from maskwright.server.store import ResponseStore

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
    "compiles": "Constraints asked for, cache hits included.",
    "compile_cache_hits": "Constraints that were already compiled.",
    "compile_seconds": "Time spent compiling constraints.",
    "masks": "Masks filled.",
    "mask_seconds": "Time spent filling masks.",
}


def registry_for(engine: Engine, store: ResponseStore) -> CollectorRegistry:
    """A registry that reads the engine, the store and the process at each scrape."""
    registry = CollectorRegistry()
    registry.register(_EngineCollector(engine))
    stored = Gauge("maskwright_stored_bytes", "Memory that responses hold.", registry=registry)
    stored.set_function(lambda: store.nbytes)
    ProcessCollector(registry=registry)
    return registry


class _EngineCollector(Collector):
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def collect(self) -> Iterator[Metric]:
        stats = self._engine.stats()
        for name, meaning in _GAUGES.items():
            yield GaugeMetricFamily(f"maskwright_{name}", meaning, getattr(stats, name))
        for name, meaning in _COUNTERS.items():
            yield CounterMetricFamily(f"maskwright_{name}", meaning, getattr(stats, name))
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
