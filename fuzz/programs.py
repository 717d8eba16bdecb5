"""Fuzzes the kernel's program loader with atheris. It finds most with the sanitized kernel.

    python fuzz/programs.py -max_total_time=60

A program is refused with a ValueError, or it runs. Then every token in a mask must be accepted,
and every completion must complete.
"""

import sys
from array import array
from types import SimpleNamespace

import atheris
import numpy as np

import maskwright as mw
from maskwright.backends.native import NativeBackend
from maskwright.program import Program, nodes, regular

TOKENS = [*(bytes([byte]) for byte in range(256)), b'""', b'":', b'","a', b"],[", b"1,1", b"aab"]
EOS = len(TOKENS)
VOCABULARY = mw.Vocabulary([*TOKENS, b"<eos>"], eos_token_ids=[EOS])
BACKEND = NativeBackend(VOCABULARY, mw.Limits(automaton_work=50_000, step_work=200_000))
MARKS = [nodes.Text(regular.text(text)) for text in ("", ":", ",", "}", "]")]


class Source:
    """Mostly well-formed parts of a program, drawn from the fuzzer's bytes."""

    def __init__(self, data):
        self.data = atheris.FuzzedDataProvider(data)

    def pick(self, *options):
        return self.data.PickValueInList(list(options))

    def small(self):
        return self.data.ConsumeIntInRange(0, 5)

    def count(self):
        return self.pick(0, 0, 0, 1, 1, 2, 3, 999, nodes.PLENTY, regular.UNBOUNDED)

    def window(self):
        return self.count(), self.pick(regular.UNBOUNDED, self.count())

    def index(self):
        return self.data.ConsumeIntInRange(2, 11)

    def some(self, make):
        return tuple(make() for _ in range(self.small() % 4))

    def text(self):
        return self.pick("a", "b", "ab", '"', "é", "[", "1", "")

    def decimal(self):
        return self.data.ConsumeIntInRange(-20, 130), self.pick(0, 0, -1, 2, -400, 400)

    def language(self, depth=3):
        def inner():
            return self.language(depth - 1)

        makers = [
            lambda: regular.text(self.text()),
            lambda: regular.ANYTHING,
            lambda: regular.chars([(self.pick(0, 97, 0xE0), self.pick(98, 0xD900, 0x10FFFF))]),
            lambda: regular.behind(self.small()),
            lambda: regular.concat(*self.some(inner)),
            lambda: regular.union(*self.some(inner)),
            lambda: regular.intersection(*self.some(inner)),
            lambda: regular.complement(inner()),
            lambda: regular.ahead(inner()),
            lambda: regular.repeat(inner(), *self.window()),
        ]
        return self.pick(*makers[: None if depth else 4])()

    def code(self):
        words = array("I", self.language().code)
        if self.small() == 5:
            words[self.data.ConsumeIntInRange(0, len(words) - 1)] = self.count()
        return SimpleNamespace(code=words.tobytes())

    def object(self):
        names = tuple(dict.fromkeys(self.some(self.text)))
        return nodes.Object(
            nodes.Punctuation(0, 1, 2, 3),
            names,
            tuple(self.index() for _ in names),
            self.some(self.small),
            self.some(lambda: nodes.Extra(self.index(), self.index(), self.count(), self.small())),
            self.data.ConsumeBool(),
            *self.window(),
            self.some(lambda: (self.small(), self.small())),
            self.some(lambda: (self.small(), self.small())),
            self.small(),
            self.some(self.small),
        )

    def array(self):
        return nodes.Array(
            nodes.Punctuation(0, 1, 2, 4),
            self.some(lambda: self.some(lambda: (self.index(), self.small()))),
            *self.window(),
            self.some(self.window),
            self.pick(None, self.count()),
            self.data.ConsumeBool(),
        )

    def node(self):
        form, decimal = self.pick("integer", "decimal", "either"), self.decimal
        return self.pick(
            lambda: nodes.Literals(self.some(self.text)),
            lambda: nodes.Text(self.code(), *self.window()),
            lambda: nodes.String(self.code(), *self.window()),
            lambda: nodes.Number(
                form, decimal(), decimal(), self.pick(None, decimal()), self.some(decimal)
            ),
            lambda: nodes.Tokens(self.some(self.count), self.data.ConsumeBool()),
            lambda: nodes.Series(self.some(self.index)),
            lambda: nodes.OneOf(self.some(self.index)),
            lambda: nodes.Repeat(self.index(), *self.window()),
            self.object,
            self.array,
        )()


@atheris.instrument_func
def check(data):
    source = Source(data)
    program = Program([*MARKS, *(source.node() for _ in range(7))], 5)
    try:
        matcher = BACKEND.load(program).matcher()
    except ValueError:
        return
    mask = mw.allocate_bitmask(1, VOCABULARY.size)
    for _ in range(12):
        matcher.fill_bitmask(mask)
        if matcher.error:
            return
        matcher.forced_tokens()
        try:
            ending = matcher.completion()
        except RuntimeError:
            pass
        else:
            copy = matcher.fork()
            assert all(map(copy.accept, [*ending, EOS])) or copy.error, (str(program), ending)
        allowed = np.flatnonzero(np.unpackbits(mask.view(np.uint8), bitorder="little")).tolist()
        if not allowed:  # The program breaks a promise of `program.nodes` that no loader can check.
            return
        token = source.pick(*allowed)
        assert matcher.accept(token) or matcher.error, (str(program), token)


if __name__ == "__main__":
    for name in ("language", "code", "object", "array", "node"):
        atheris.instrument_func(getattr(Source, name))
    atheris.Setup(sys.argv, check)
    atheris.Fuzz()
