"""Faster linear layers for a few tokens at a time on a CPU.

Torch's usual matrix product reorders the weights on every call that has more than one row, so two
tokens cost nearly twice as much as one. With the weights reordered once, for oneDNN, a few tokens
cost little more than one. Batching, drafts and jumps all gain from that.

oneDNN compiles a kernel for each shape that it meets and keeps it, at nearly a megabyte each. So
the rows are padded to one of a few counts, and memory stays flat whatever the batches are. The
operators are private to torch: a model gets them only if they exist and give its own logits.
"""

from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

_TYPICAL_ROWS = 8
ROW_COUNTS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 14, 16, 18, 20, 24, 28, 32, 40, 48, 64, 80, 96, 112, 128)


class _ReorderedLinear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.data, _TYPICAL_ROWS)
        self.bias = linear.bias
        self._product = torch.ops.mkldnn._linear_pointwise.default

    def forward(self, inputs: Tensor) -> Tensor:
        rows = inputs.reshape(-1, inputs.shape[-1])
        parts = [self._multiply(part) for part in torch.split(rows, ROW_COUNTS[-1])]
        output = parts[0] if len(parts) == 1 else torch.cat(parts)
        return output.view(*inputs.shape[:-1], output.shape[1])

    def _multiply(self, rows: Tensor) -> Tensor:
        count = len(rows)
        if padding := ROW_COUNTS[bisect_left(ROW_COUNTS, count)] - count:
            rows = nn.functional.pad(rows, (0, 0, 0, padding))
        output: Tensor = self._product(rows.contiguous(), self.weight, self.bias, "none", [], "")
        return output[:count]

    def restored(self) -> nn.Linear:
        linear = nn.Linear(self.weight.shape[1], self.weight.shape[0], device="meta")
        linear.weight = nn.Parameter(self.weight.to_dense(), requires_grad=False)
        linear.bias = self.bias
        return linear


def can_reorder(model: nn.Module) -> bool:
    """Whether this model and this build of torch are of the kind that gains."""
    weight = next(model.parameters())
    return (
        weight.is_cpu
        and weight.dtype == torch.float32
        and torch.backends.cpu.get_cpu_capability().startswith("AVX")
        and hasattr(torch.ops.mkldnn, "_reorder_linear_weight")
    )


@contextmanager
def reordered(model: nn.Module) -> Iterator[None]:
    """Reorder the model's linear layers. They stay so unless the block, which tries them, raises.

    Each old weight is freed as its layer is replaced, so the model is never held twice.
    """
    places = [
        (parent, name)
        for parent in model.modules()
        for name, child in parent.named_children()
        if type(child) is nn.Linear
    ]
    try:
        for parent, name in places:
            setattr(parent, name, _ReorderedLinear(getattr(parent, name)))
        yield
    except Exception:
        for parent, name in places:
            if isinstance(layer := getattr(parent, name), _ReorderedLinear):
                setattr(parent, name, layer.restored())
        raise
