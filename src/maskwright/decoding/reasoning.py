"""How a model marks its reasoning."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReasoningMarkers:
    """The texts that open and close a model's reasoning."""

    start: str
    end: str

    @classmethod
    def named(cls, name: str) -> "ReasoningMarkers":
        """The markers of a model family, by the name of its vLLM reasoning parser."""
        if name not in ("deepseek_r1", "qwen3"):
            raise ValueError(f'unknown reasoning parser "{name}" (known: deepseek_r1, qwen3)')
        return cls("<think>", "</think>")
