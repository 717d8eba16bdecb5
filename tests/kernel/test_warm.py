"""`warm()` does ahead of time the work that masks would do, and changes none of them."""

import json
import random

import pytest
from kernel.test_masks import CONSTRAINTS, closed, pick
from reference import fill_rows, mask_of

import maskwright as mw


@pytest.mark.parametrize("name", CONSTRAINTS)
def test_it_changes_no_mask(tangled_vocabulary, tangled_compiler, name):
    warm = mw.Compiler(tangled_vocabulary, "native").compile(CONSTRAINTS[name])
    warm.warm()
    rng, ours, plain = (
        random.Random(name),
        warm.matcher(),
        tangled_compiler.compile(CONSTRAINTS[name]).matcher(),
    )
    for _ in range(10):
        allowed = mask_of(plain, tangled_vocabulary)
        assert mask_of(ours, tangled_vocabulary) == allowed
        if (token := pick(rng, allowed, tangled_vocabulary)) is None:
            break
        assert ours.accept(token) and plain.accept(token)


@pytest.mark.parametrize("is_warm", [False, True])
def test_it_leaves_an_output_little_work(llama3_compiler, is_warm):
    code = {"type": "string", "pattern": f"^[A-{'YZ'[is_warm]}]{{3}}-[a-z]+$"}
    schema = closed(code=code, parts={"type": "array", "items": closed(count={"type": "integer"})})
    compiled, vocabulary = (
        llama3_compiler.compile(mw.JsonSchema(schema)),
        llama3_compiler.vocabulary,
    )
    if is_warm:
        compiled.warm()
    tokens = vocabulary.encode(json.dumps({"code": "ABC-def", "parts": [{"count": 1}]}))
    mask = mw.allocate_bitmask(len(tokens) + 1, vocabulary.size)
    assert fill_rows([(compiled.matcher(), 0, tokens)], mask, 1, 2000) == [
        len(tokens) if is_warm else None
    ]
