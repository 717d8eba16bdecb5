import numpy as np
import pytest

import maskwright as mw


@pytest.mark.parametrize(("size", "words"), [(1, 1), (32, 1), (33, 2), (128_256, 4008)])
def test_a_new_mask_allows_everything_and_starts_on_a_cache_line(size, words):
    mask = mw.allocate_bitmask(3, size)
    assert (mask.shape, mask.dtype) == ((3, words), np.int32)
    assert (mask == -1).all()
    assert mask.flags.c_contiguous
    assert mask.ctypes.data % 64 == 0


@pytest.mark.parametrize(("rows", "size"), [(-1, 10), (1, 0)])
def test_an_impossible_shape_is_refused(rows, size):
    with pytest.raises(ValueError, match="cannot have"):
        mw.allocate_bitmask(rows, size)
