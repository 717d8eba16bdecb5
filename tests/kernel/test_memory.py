"""A mask that finds the process out of memory fails its own matcher, and no other."""

import os
import subprocess
import sys

import pytest

# Nearly every token takes this pattern to a state of its own, so one mask wants gigabytes.
SCRIPT = r"""
import random, resource
import maskwright as mw

rng = random.Random(0)
tokens = [bytes([byte]) for byte in range(256)]
tokens += [bytes(rng.choices(b"ab", k=200)) for _ in range(4000)]
vocabulary = mw.Vocabulary([*tokens, b"<eos>"], eos_token_ids=[len(tokens)])
compiler = mw.Compiler(vocabulary, "native", limits=mw.Limits(step_work=1 << 60))
compiled = compiler.compile(mw.Regex("1(?!.*c)[ab]*a[ab]{40}|2[0-9]"))
heavy, light = compiled.matcher(), compiled.matcher()
assert heavy.accept(ord("1")) and light.accept(ord("2"))
mask = mw.allocate_bitmask(1, vocabulary.size)

limits = resource.getrlimit(resource.RLIMIT_AS)
with open("/proc/self/statm") as sizes:
    in_use = int(sizes.read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (in_use + (30 << 20), limits[1]))
heavy.fill_bitmask(mask)
resource.setrlimit(resource.RLIMIT_AS, limits)
print(heavy.error)

light.fill_bitmask(mask)
print(sum(int(word).bit_count() for word in mask[0].view("uint32")), light.error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="ASan aborts instead")
def test_running_out_of_memory_fails_one_matcher_only():
    run = subprocess.run(
        [sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=False
    )
    assert run.stdout.splitlines() == [
        "the process ran out of memory during one step",
        "10 None",
    ], run.stderr
