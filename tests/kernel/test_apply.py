"""The CPU kernel on NumPy arrays, in every instruction set that this CPU has."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import maskwright as mw
from maskwright import _kernel

DTYPES = [np.float16, np.float32, np.float64]


def masked(logits, mask):
    bits = np.unpackbits(mask.view(np.uint8), axis=1, bitorder="little")[:, : logits.shape[1]]
    allowed = np.pad(bits, [(0, 0), (0, logits.shape[1] - bits.shape[1])])
    return np.where(allowed, logits, logits.dtype.type(-np.inf))


def any_bits(shape, dtype):
    """Random bit patterns, so NaNs, infinities and subnormals too."""
    count = np.prod(shape) * np.dtype(dtype).itemsize
    return (
        np.random.default_rng(0)
        .integers(256, size=count, dtype=np.uint8)
        .view(dtype)
        .reshape(shape)
    )


runs_of_words = st.lists(
    st.tuples(st.sampled_from([0, -1]) | st.integers(-(2**31), 2**31 - 1), st.integers(1, 20)),
    min_size=1,
    max_size=8,
)


@pytest.mark.parametrize("instruction_set", _kernel.instruction_sets())
@pytest.mark.parametrize("dtype", DTYPES)
@given(runs=runs_of_words, extra=st.integers(-31, 70), step=st.sampled_from([1, 1, 2, -1]))
def test_only_the_blocked_logits_change(instruction_set, dtype, runs, extra, step):
    words = np.array([word for word, count in runs for _ in range(count)], np.int32)
    mask = np.stack([words, ~words])
    width = 32 * len(words) + extra
    buffer = any_bits((2, width * abs(step) + 2), dtype)
    expected = buffer.copy()
    view = (slice(None), slice(1, -1, step) if step > 0 else slice(-2, 0, step))
    expected[view] = masked(buffer[view], mask)
    _kernel.apply_bitmask(buffer[view], mask, None, 1, instruction_set)
    assert buffer.tobytes() == expected.tobytes()


def test_threads_share_a_large_batch():
    logits, mask = any_bits((17, 128_000), np.float32), any_bits((17, 4000), np.int32)
    expected = masked(logits, mask)
    _kernel.apply_bitmask(logits, mask, [*range(17), 3, 3], 3)
    assert logits.tobytes() == expected.tobytes()


@pytest.mark.parametrize("rows", [None, [2]])
def test_the_kernel_checks_the_rows_itself(rows):
    with pytest.raises(IndexError, match="row 2"):
        _kernel.apply_bitmask(np.zeros((3, 8), np.float32), np.zeros((2, 1), np.int32), rows, 1)


def test_one_dimension_is_one_row():
    logits = np.zeros(3, np.float32)
    mw.apply_bitmask(logits, np.array([0b101], np.int32))
    assert logits.tolist() == [0, -np.inf, 0]


LOGITS, MASK = np.zeros((2, 40), np.float32), np.zeros((2, 2), np.int32)
MISALIGNED = np.zeros(321, np.uint8)[1:].view(np.float32).reshape(2, 40)


@pytest.mark.parametrize(
    ("logits", "mask", "rows", "error", "message"),
    [
        (LOGITS.astype(np.int32), MASK, None, TypeError, "float array or tensor, not int32"),
        (LOGITS.astype(">f4"), MASK, None, TypeError, "float array"),
        (LOGITS.tolist(), MASK, None, TypeError, "not list"),
        (LOGITS, MASK.astype(bool), None, TypeError, "int32 array or tensor, not bool"),
        (LOGITS[None], MASK, None, ValueError, "one or two dimensions"),
        (LOGITS, MASK[:1], None, ValueError, "2 rows, but the mask has 1"),
        (np.broadcast_to(LOGITS, (2, 40)), MASK, None, ValueError, "read-only"),
        (MISALIGNED, MASK, None, ValueError, "aligned"),
        (LOGITS, MASK, [0, 2], IndexError, "row 2"),
        (LOGITS, MASK, [-1], IndexError, "row -1"),
        (LOGITS, MASK, np.array([True, False]), TypeError, "not flags"),
        (LOGITS, MASK, [0.5], TypeError, "integer"),
    ],
)
def test_bad_arguments_are_refused_and_change_nothing(logits, mask, rows, error, message):
    with pytest.raises(error, match=message):
        mw.apply_bitmask(logits, mask, rows)
    assert not np.any(logits)
