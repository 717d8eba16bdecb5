"""Large constraints are lowered in worker processes, which never outstay their use."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from live_server import eventually

import maskwright as mw
from maskwright.compiler.workers import WorkerDiedError, Workers
from maskwright.decoding import BatchManager

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
WAIT = 120  # Only a test that has already failed waits this long.


def large(count=600, **extra):
    properties = {f"key{n}": {"type": "string", "pattern": f"^a{n}b*$"} for n in range(count)}
    return mw.JsonSchema({"type": "object", "properties": properties | extra})


def workers_of(parent):
    def is_worker(folder):
        try:
            state, its_parent = (folder / "stat").read_text().rpartition(")")[2].split()[:2]
            command = (folder / "cmdline").read_bytes()
        except OSError:
            return False
        return state != "Z" and int(its_parent) == parent and b"compiler.worker " in command

    return {int(folder.name) for folder in Path("/proc").glob("[0-9]*") if is_worker(folder)}


@pytest.fixture
def workers():
    """The ids of the workers that this test has started."""
    before = workers_of(os.getpid())
    return lambda: workers_of(os.getpid()) - before


@pytest.fixture
def compiler(byte_vocabulary):
    compiler = mw.Compiler(byte_vocabulary)
    yield compiler
    BatchManager(compiler).close()


def stopped_worker(workers):
    """Waits for the one worker, and freezes it so that its compile cannot end."""
    (worker,) = eventually(workers)
    os.kill(worker, signal.SIGSTOP)
    return worker


def accepts(compiled, text):
    matcher = compiled.matcher()
    return all(map(matcher.accept, text.encode())) and matcher.is_accepting


def test_only_a_large_constraint_goes_to_a_worker_and_the_result_is_the_same(compiler, workers):
    assert accepts(compiler.submit(mw.Regex("a+")).result(WAIT), "aa") and not workers()

    quote = {"type": "string", "x-quote-from": "one two"}
    compiled = compiler.submit(large(said=quote)).result(WAIT)
    assert accepts(compiled, '{"key7": "a7bb", "said": "two"}')
    assert not accepts(compiled, '{"key7": "a8"}') and not accepts(compiled, '{"said": "three"}')
    assert compiled is compiler.compile(large(said=quote))

    grammar = mw.Grammar(f'start: "a" <eos> | "{"b" * 20_000}"')
    assert accepts(compiler.submit(grammar).result(WAIT), "a")
    with pytest.raises(mw.ConstraintError, match=r"^/properties/bad/type: unknown type"):
        compiler.submit(large(bad={"type": "intger"})).result(WAIT)
    assert len(workers()) == 1


def test_a_worker_is_killed_when_its_last_waiter_leaves(compiler, workers):
    first, second = compiler.submit(large()), compiler.submit(large())
    worker = stopped_worker(workers)
    assert first.cancel() and workers() == {worker} and not second.done()
    assert second.cancel()
    eventually(lambda: not workers())
    assert accepts(compiler.submit(large()).result(WAIT), "{}")


def test_a_worker_that_dies_fails_only_its_request(compiler, workers):
    doomed = compiler.submit(large())
    worker = stopped_worker(workers)
    other = compiler.submit(large(601))
    os.kill(worker, signal.SIGKILL)
    with pytest.raises(mw.ConstraintError, match="signal 9"):
        doomed.result(WAIT)
    assert accepts(other.result(WAIT), "{}")


def test_a_compile_has_a_limit_in_seconds(byte_vocabulary, workers):
    compiler = mw.Compiler(byte_vocabulary, limits=mw.Limits(compile_seconds=0.001))
    with pytest.raises(mw.ConstraintError, match=r"the limit compile_seconds is 0\.001"):
        compiler.submit(large()).result(WAIT)
    assert not workers()


def test_closing_a_manager_ends_its_compiles_and_its_workers(compiler, workers):
    with BatchManager(compiler) as manager:
        started = manager.start(large())
        stopped_worker(workers)
    assert started.cancelled() and not workers()


def test_calls_wait_for_a_free_worker(workers):
    pool = Workers(size=1)
    sleeping = pool.submit(time.sleep, WAIT)
    eventually(workers)
    dying, asking = pool.submit(os._exit, 3), pool.submit(os.getppid)
    assert not asking.done() and len(workers()) == 1
    sleeping.cancel()
    assert isinstance(dying.exception(WAIT), WorkerDiedError)
    assert asking.result(WAIT) == os.getpid()
    pool.close()


def test_no_worker_outlives_a_parent_that_is_killed():
    program = (
        "import time; from maskwright.compiler.workers import Workers; pool = Workers()\n"
        "pool.submit(int).result(); pool.submit(time.sleep, 600); print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as parent:
        parent.stdout.readline()
        (worker,) = workers_of(parent.pid)
        parent.kill()
    command = Path(f"/proc/{worker}/cmdline")
    eventually(lambda: not command.exists() or not command.read_bytes())


def test_a_manager_works_in_a_forked_daemon_process():
    program = """
import multiprocessing
import maskwright as mw
from maskwright.decoding import BatchManager

vocabulary = mw.Vocabulary([bytes([byte]) for byte in range(256)] + [b"<e>"], eos_token_ids=[256])
manager = BatchManager(mw.Compiler(vocabulary))
def run(word):
    choice = mw.Choice([f"{word}{n}" for n in range(5000)])
    print(manager.fill(manager.start(choice).result(100).sequences).rows, flush=True)

run("parent")
child = multiprocessing.get_context("fork").Process(target=run, args=["child"], daemon=True)
child.start()
child.join()
run("again")
"""
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", program]
    result = subprocess.run(command, capture_output=True, text=True, timeout=3 * WAIT)
    assert (result.stdout, result.stderr) == ("[0]\n" * 3, "")
