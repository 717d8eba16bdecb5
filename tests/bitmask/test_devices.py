"""Tensors: each device's code must give the CPU kernel's result, bit for bit."""

import importlib.util
import sys

import numpy as np
import pytest
import torch

import maskwright as mw
from maskwright.bitmask import apply
from maskwright.bitmask.torch_ops import apply_with_torch

DTYPES = [torch.float32, torch.float16, torch.bfloat16]
WORDS = 140
LAYOUTS = {
    "exact": lambda buffer: buffer[:, 0, : 32 * WORDS].contiguous(),
    "narrower": lambda buffer: buffer[:, 0, : 32 * WORDS - 45],
    "wider": lambda buffer: buffer[:, 1, : 32 * WORDS + 70],
    "strided": lambda buffer: buffer.flatten(1)[:, ::2],
    "transposed": lambda buffer: buffer[:, 0].T.contiguous().T,
}


def make(dtype=torch.float32, layout="exact"):
    generator = torch.Generator().manual_seed(0)
    logits = LAYOUTS[layout](torch.randn(4, 2, 4600, generator=generator).to(dtype))
    mask = torch.randint(-(2**31), 2**31, (4, WORDS), dtype=torch.int32, generator=generator)
    mask[:, :20], mask[:, 20:40] = 0, -1
    return logits, mask


def bits(tensor):
    return tensor.contiguous().view(torch.uint8).cpu()


@pytest.fixture(scope="module")
def apply_with_triton():
    """The Triton kernel, in Triton's interpreter, which is chosen when the kernel is defined."""
    pytest.importorskip("triton")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRITON_INTERPRET", "1")
        spec = importlib.util.find_spec("maskwright.bitmask.triton_kernel")
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    return module.apply_with_triton


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_the_cpu_kernel_blocks_exactly_the_clear_bits(dtype, layout):
    logits, mask = make(dtype, layout)
    allowed = np.unpackbits(mask.numpy().view(np.uint8), axis=1, bitorder="little")
    allowed = np.pad(allowed, [(0, 0), (0, 200)])[:, : logits.shape[1]]
    expected = logits.masked_fill(torch.from_numpy(allowed == 0), -torch.inf)
    mw.apply_bitmask(logits, mask)
    assert torch.equal(bits(logits), bits(expected))


@pytest.mark.parametrize("rows", [None, [3, 0, 3], []])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("path", ["torch", "triton"])
def test_every_path_agrees_with_the_cpu_kernel(request, path, dtype, layout, rows):
    other = apply_with_torch if path == "torch" else request.getfixturevalue("apply_with_triton")
    (logits, mask), (expected, _) = make(dtype, layout), make(dtype, layout)
    mw.apply_bitmask(expected, mask, rows)
    other(logits, mask, None if rows is None else torch.tensor(rows, dtype=torch.int64))
    assert torch.equal(bits(logits), bits(expected))


def test_triton_never_writes_outside_the_logits(apply_with_triton):
    buffer = torch.zeros(3, 32)
    apply_with_triton(buffer[1:2], torch.zeros(3, 1, dtype=torch.int32), torch.tensor([-1, 1]))
    assert not buffer.any()


@pytest.mark.parametrize(
    ("target", "binary"), [(("cuda", 90, 32), "cubin"), (("hip", "gfx942", 64), "hsaco")]
)
def test_the_triton_kernel_compiles_for_real_gpus(monkeypatch, tmp_path, target, binary):
    triton = pytest.importorskip("triton")
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    from maskwright.bitmask.triton_kernel import _mask_block

    signature = dict.fromkeys(_mask_block.arg_names, "i32")
    signature.update(logits="*bf16", mask="*i32", rows="*i64", block="constexpr")
    source = triton.compiler.ASTSource(_mask_block, signature, {"block": 4096})
    assert triton.compile(source, triton.backends.compiler.GPUTarget(*target)).asm[binary]


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs Triton to find no driver")
def test_where_triton_cannot_build_it_is_given_up_with_one_warning(monkeypatch, caplog):
    pytest.importorskip("triton")
    monkeypatch.setattr(apply, "_triton_has_failed", False)
    logits, mask = make()
    assert [apply._applied_with_triton(logits, mask, None) for _ in range(2)] == [False, False]
    assert ["Triton cannot build" in record.message for record in caplog.records] == [True]
    assert logits.isfinite().all()


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("rows", [None, [3, 0]])
@pytest.mark.parametrize("dtype", DTYPES)
def test_a_gpu_agrees_with_the_cpu_kernel(dtype, rows):
    expected, mask = make(dtype, "wider")
    logits = expected.cuda()
    mw.apply_bitmask(expected, mask, rows)
    mw.apply_bitmask(logits, mask.numpy(), rows)
    assert torch.equal(bits(logits), bits(expected))


@pytest.mark.parametrize("kind", [list, tuple, iter, np.array, torch.tensor])
def test_only_the_given_rows_are_touched(kind):
    logits = torch.zeros(4, 40)
    mw.apply_bitmask(logits, np.zeros((6, 2), np.int32), kind([3, 1]))
    assert logits.isinf().all(1).tolist() == [False, True, False, True]
    assert not logits[::2].any()


def test_a_strided_mask_works():
    logits, mask = torch.zeros(2, 32), np.array([[1], [0], [2]], np.int32)
    mw.apply_bitmask(logits, mask[::-2])
    assert logits.isfinite().nonzero().tolist() == [[0, 1], [1, 0]]


def test_autograd_sees_the_masking():
    weights = torch.zeros(1, 3, requires_grad=True)
    logits = weights + 1
    mw.apply_bitmask(logits, np.array([[0b101]], np.int32))
    logits.sum().backward()
    assert weights.grad.tolist() == [[1, 0, 1]]


def test_broadcast_logits_are_refused():
    with pytest.raises(ValueError, match="share their memory"):
        mw.apply_bitmask(torch.zeros(1, 32).expand(2, 32), np.zeros((2, 1), np.int32))


class Forbidden:
    def __getattr__(self, name):
        raise AssertionError(f"{name} was touched for a device that is not CUDA")


@pytest.mark.parametrize("rows", [None, [1], torch.tensor([1], device="meta")])
def test_another_device_touches_neither_cuda_nor_triton_nor_the_host(monkeypatch, rows):
    # A meta tensor has no data, so copying it to the host raises.
    logits, mask = torch.zeros(2, 70, device="meta"), mw.allocate_bitmask(2, 64)
    mw.apply_bitmask(logits, mask, rows)  # torch's own lazy imports look at CUDA and Triton.
    cuda = Forbidden()
    cuda.is_available = lambda: True
    before = logits._version
    with monkeypatch.context() as patch:
        patch.setattr(torch, "cuda", cuda)
        patch.setattr(torch.Tensor, "is_cuda", True)  # As Ascend's `transfer_to_npu` does.
        patch.setitem(sys.modules, "triton", Forbidden())
        patch.setitem(sys.modules, "maskwright.bitmask.triton_kernel", Forbidden())
        mw.apply_bitmask(logits, mask, rows)
    assert logits._version > before


@pytest.mark.parametrize(
    ("dtype", "mask", "error", "message"),
    [
        (torch.float32, np.zeros((3, 1), np.int32), ValueError, "2 rows, but the mask has 3"),
        (torch.float32, np.zeros((1, 1), np.int32), ValueError, "2 rows, but the mask has 1"),
        (torch.float32, np.zeros((2, 1), ">i4"), TypeError, "int32 array or tensor"),
        (torch.int32, np.zeros((2, 1), np.int32), TypeError, "float array or tensor"),
    ],
)
def test_a_tensor_with_a_bad_mask_is_refused_and_unchanged(dtype, mask, error, message):
    logits = torch.zeros(2, 32, dtype=dtype)
    with pytest.raises(error, match=message):
        mw.apply_bitmask(logits, mask)
    assert not logits.any()
