"""The reordered linear layers give torch's results, in a bounded number of shapes."""

import pytest
import torch
from torch import nn

from maskwright.engine.models.linear import ROW_COUNTS, can_reorder, reordered

pytestmark = pytest.mark.skipif(not can_reorder(nn.Linear(1, 1)), reason="needs oneDNN on x86")


@torch.inference_mode()
def test_any_count_of_rows_gives_torchs_result_from_a_few_kernels():
    torch.manual_seed(0)
    model, inputs = nn.Sequential(nn.Linear(24, 40)), torch.randn(1, 300, 24)
    expected = model(inputs)
    with reordered(model):
        product, shapes = model[0]._product, set()
        model[0]._product = lambda rows, *rest: shapes.add(rows.shape) or product(rows, *rest)
    for count in range(301):
        torch.testing.assert_close(model(inputs[:, :count]), expected[:, :count])
    assert shapes == {(count, 24) for count in ROW_COUNTS}


def test_a_failed_trial_puts_the_layers_back():
    model = nn.Sequential(nn.Linear(24, 40))
    weight = model[0].weight.clone()
    with pytest.raises(ArithmeticError), reordered(model):
        raise ArithmeticError
    assert type(model[0]) is nn.Linear
    assert torch.equal(model[0].weight, weight)
