"""Free pages in the middle of glibc's heap go back to the system."""

import platform
from pathlib import Path

import pytest

from maskwright.engine.heap import HeapTrimmer


def resident_kilobytes():
    return int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0])


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_holes_are_given_back_once_enough_work_is_done():
    heap, blocks = HeapTrimmer(), [b"x" * (60_000 + at) for at in range(2000)]
    del blocks[::2]
    before = resident_kilobytes()
    heap.worked(2, is_idle=False)
    assert before - resident_kilobytes() < 20_000
    heap.worked(0, is_idle=True)
    assert before - resident_kilobytes() > 40_000
