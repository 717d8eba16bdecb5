"""What Maskwright does to the process that imports it."""

import subprocess
import sys

import pytest


def run(program):
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    return result.returncode, result.stdout, result.stderr


def test_importing_the_package_needs_numpy_only():
    program = """
import sys, numpy
before = set(sys.modules)
import maskwright
loaded = {name.partition(".")[0] for name in sys.modules.keys() - before}
print(*sorted(loaded - sys.stdlib_module_names - {"numpy"}))
"""
    assert run(program) == (0, "maskwright\n", "")


@pytest.mark.parametrize("backend", ["native", "guidance", "xgrammar", "outlines"])
def test_a_process_exits_quietly_with_its_matchers_alive(backend):
    program = f"""
import threading
import maskwright as mw

tokens = [bytes([byte]) for byte in range(256)] + [b"<eos>"]
vocabulary = mw.Vocabulary(tokens, eos_token_ids=[256], encode=lambda text: list(text.encode()))
compiler = mw.Compiler(vocabulary, {backend!r})
matcher = compiler.compile(mw.Regex("a+")).matcher()
matcher.fill_bitmask(mw.allocate_bitmask(1, vocabulary.size), 0)
print(matcher.accept(ord("a")))
# Python never frees what a daemon thread holds.
threading.Thread(target=lambda held: threading.Event().wait(), args=[matcher], daemon=True).start()
"""
    assert run(program) == (0, "True\n", "")
