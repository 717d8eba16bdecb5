"""Each engine behind the calls that the JSON Schema benchmarks time, by its package's name.

`compile` raises ValueError or RuntimeError to refuse. `start` gives a new sequence's `fill` and
`accept`, each the engine's fastest call from Python, and `fill` writes to `row`.
"""

import json
from functools import partial

import llama

import maskwright as mw


class Engine:
    def __init__(self, name="llama3"):
        self.vocabulary = llama.vocabulary(name)
        self.mask = mw.allocate_bitmask(1, self.vocabulary.size)
        self.row = self.mask[0]
        self.prepare(name)

    def texts(self):
        """The ordinary tokens, which come before the special ones."""
        return self.vocabulary.tokens[: min(self.vocabulary.special_token_ids)]


class Maskwright(Engine):
    def prepare(self, name):
        self.compiler = mw.Compiler(self.vocabulary, backend="native")

    def compile(self, schema, options):
        return self.compiler.compile(mw.JsonSchema(schema, **options))

    def start(self, compiled):
        matcher = compiled.matcher()
        return partial(matcher.fill_bitmask, self.mask, 0), matcher.accept


class WarmMaskwright(Maskwright):
    """Its work ahead counts as compiling."""

    def compile(self, schema, options):
        compiled = super().compile(schema, options)
        compiled.warm()
        return compiled


class Llguidance(Engine):
    def prepare(self, name):
        from llguidance import LLMatcher

        self.new_matcher = partial(LLMatcher, llama.llguidance_tokenizer(name), log_level=0)

    def compile(self, schema, options):
        matcher = self.new_matcher(json.dumps({"grammars": [{"json_schema": schema}]}))
        if matcher.is_error():
            raise ValueError(matcher.get_error())
        return matcher

    def start(self, compiled):
        matcher, buffer = compiled.deep_copy(), (self.row.ctypes.data, self.row.nbytes)
        return partial(matcher.unsafe_compute_mask_ptr, *buffer), matcher.consume_token


class Glrmask(Engine):
    def prepare(self, name):
        import glrmask

        self.package = glrmask
        self.tokens = glrmask.Vocab.from_id_to_bytes(dict(enumerate(self.texts())))

    def compile(self, schema, options):
        glrmask = self.package
        ending = glrmask.TokenSet(list(self.vocabulary.eos_token_ids))
        output = glrmask.Expr.sequence(glrmask.Grammar.from_json_schema(json.dumps(schema)), ending)
        return glrmask.Grammar.from_expr(output).compile(self.tokens)

    def start(self, compiled):
        state = compiled.start()
        return partial(state.fill_mask, self.row), state.commit_token


class Xgrammar(Engine):
    def prepare(self, name):
        import torch
        import xgrammar

        size, stops = self.vocabulary.size, list(self.vocabulary.eos_token_ids)
        tokens = [*self.texts(), b"<|endoftext|>"]
        info = xgrammar.TokenizerInfo(tokens, vocab_size=size, stop_token_ids=stops)
        self.compiler = xgrammar.GrammarCompiler(info, max_threads=1, cache_limit_bytes=1 << 30)
        self.new_matcher, self.tensor = xgrammar.GrammarMatcher, torch.from_numpy(self.mask)

    def compile(self, schema, options):
        any_order = options.get("key_order") == "any"
        text = json.dumps(schema)
        return self.compiler.compile_json_schema(text, strict_mode=False, any_order=any_order)

    def start(self, compiled):
        matcher = self.new_matcher(compiled)
        return partial(matcher.fill_next_token_bitmask, self.tensor), matcher.accept_token


ENGINES = {
    "maskwright": Maskwright,
    "maskwright-warm": WarmMaskwright,
    "llguidance": Llguidance,
    "glrmask": Glrmask,
    "xgrammar": Xgrammar,
}
