"""A step that takes long is waited for, and keeps nothing else waiting."""

import random
import subprocess
import sys
import threading

import pytest
from reference import fill_rows, mask_of

import maskwright as mw

# After a 1, nearly every token takes this pattern through states of its own.
PATTERN = mw.Regex("1(?!.*c)[ab]*a[ab]{40}|2[0-9]+")


@pytest.fixture(scope="module")
def vocabulary():
    rng = random.Random(0)
    tokens = [bytes([byte]) for byte in range(256)]
    tokens += [bytes(rng.choices(b"ab", k=40)) for _ in range(120)]
    return mw.Vocabulary([*tokens, b"<eos>"], eos_token_ids=[len(tokens)])


def all_of_a_and_b(vocabulary):
    return {token for token, text in enumerate(vocabulary.tokens) if not text.strip(b"ab")}


@pytest.mark.parametrize(("written", "drafts"), [(b"1", b""), (b"", b"1a")])
def test_a_job_past_its_allowance_can_be_done_later(vocabulary, written, drafts):
    compiled = mw.Compiler(vocabulary, "native").compile(PATTERN)
    heavy, light = compiled.matcher(), compiled.matcher()
    assert all(map(heavy.accept, written)) and light.accept(ord("2"))
    mask = mw.allocate_bitmask(5, vocabulary.size)
    assert fill_rows([(heavy, 0, drafts), (light, 3, b"2")], mask, 1, 20_000) == [None, 1]
    assert heavy.error is None
    assert written or heavy.accept(ord("1"))
    assert mask_of(heavy, vocabulary) == all_of_a_and_b(vocabulary)


def test_other_matchers_go_on_during_a_long_mask(vocabulary):
    compiled = mw.Compiler(vocabulary, "native").compile(PATTERN)
    heavy, light, masks = compiled.matcher(), compiled.matcher(), []
    assert heavy.accept(ord("1")) and light.accept(ord("2"))
    thread = threading.Thread(target=lambda: masks.append(mask_of(heavy, vocabulary)))
    thread.start()
    steps_meanwhile = 0
    while thread.is_alive():
        assert mask_of(light, vocabulary) == set(b"0123456789")
        try:
            heavy.validate([])
        except RuntimeError:  # It is in use by the other thread.
            steps_meanwhile += 1
    assert steps_meanwhile > 10
    assert masks == [all_of_a_and_b(vocabulary)]


def test_python_exits_cleanly_while_a_daemon_thread_is_in_the_kernel():
    script = """
import threading, time
import maskwright as mw

vocabulary = mw.Vocabulary([*(bytes([byte]) for byte in range(256)), b"<eos>"], eos_token_ids=[256])
compiler = mw.Compiler(vocabulary, "native")

def work():
    for count in range(1 << 30):
        compiler.compile(mw.Regex(f"(?!.*ab)[a-z]{{{count % 500},600}}x")).warm()

for _ in range(4):
    threading.Thread(target=work, daemon=True).start()
time.sleep(0.1)
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, check=False)
    assert (run.returncode, run.stderr) == (0, b"")
