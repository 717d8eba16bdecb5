"""The program of a worker process, and the framing of the messages that it exchanges.

It reads pickled calls from its standard input, and writes each one's outcome to its standard
output. It exits as soon as its input closes, even in the middle of a call, so it cannot outlive
its parent.
"""

import gc
import os
import pickle
import signal
import sys
from queue import SimpleQueue
from threading import Thread
from typing import IO

_HEADER_BYTES = 8

_NICENESS = 10
"""Where cores are short, the host's decoding steps come first."""


def send(stream: IO[bytes], message: bytes) -> None:
    """Write one message to an unbuffered stream: its length, then its bytes."""
    for part in (len(message).to_bytes(_HEADER_BYTES, "little"), message):
        unsent = memoryview(part)
        while unsent:
            unsent = unsent[stream.write(unsent) :]


def receive(stream: IO[bytes]) -> bytes:
    """Read one message from an unbuffered stream. Raises `EOFError` if it closes first."""
    return _read(stream, int.from_bytes(_read(stream, _HEADER_BYTES), "little"))


def _read(stream: IO[bytes], size: int) -> bytes:
    pieces = []
    while size:
        if not (piece := stream.read(size)):
            raise EOFError
        pieces.append(piece)
        size -= len(piece)
    return b"".join(pieces)


def main() -> None:
    """Serve calls until the parent goes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # What Ctrl-C means is up to the parent.
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    outcomes = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # A stray `print` must not land among the messages.
    calls: SimpleQueue[bytes] = SimpleQueue()
    Thread(target=_listen, args=[calls], daemon=True).start()
    # Collections would take a third of a compile, so this process collects between calls instead.
    gc.disable()
    while True:
        call = calls.get()
        try:
            function, arguments = pickle.loads(call)
            outcome = pickle.dumps((function(*arguments), None))
        except Exception as error:
            outcome = pickle.dumps((None, error))
        try:
            send(outcomes, outcome)
        except BrokenPipeError:
            os._exit(0)
        gc.collect()


def _listen(calls: SimpleQueue[bytes]) -> None:
    stream = os.fdopen(sys.stdin.fileno(), "rb", buffering=0, closefd=False)
    try:
        while True:
            calls.put(receive(stream))
    finally:
        os._exit(0)
