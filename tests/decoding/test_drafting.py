"""Drafts from the constraint, the output and the prompt. A known text stands in for the model."""

import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import maskwright as mw
from maskwright.decoding import DecodingRules, ReasoningMarkers, SequenceState, draft_sequences
from maskwright.decoding.draft_cost import DraftCost, PassTimes

TEXT = {"type": "string"}


def record(**properties):
    return {"type": "object", "properties": properties, "additionalProperties": False}


ITEM = record(productCode=TEXT, quantity={"type": "integer"}, gift_wrapped={"type": "boolean"})
ORDER = record(customer=TEXT, delivery_address=TEXT, items={"type": "array", "items": ITEM})
AN_ORDER = {
    "customer": "Wilhelmina Okonkwo",
    "delivery_address": "17 Quayside Terrace",
    "items": [
        {"productCode": f"KX-{at}", "quantity": at * 7, "gift_wrapped": False} for at in (1, 2, 3)
    ],
}
ASKED = "Wilhelmina Okonkwo, of 17 Quayside Terrace, wants KX-1, KX-2 and KX-3."


@pytest.fixture(scope="module")
def compiler(llama3_vocabulary):
    return mw.Compiler(llama3_vocabulary)


def start(compiler, constraint, prompt="", written="", **rules):
    vocabulary = compiler.vocabulary
    compiled = constraint and compiler.compile(constraint)
    prompt = vocabulary.encode(prompt)
    sequence = SequenceState(vocabulary, compiled, DecodingRules(**rules), prompt=prompt)
    assert sequence.accept(vocabulary.encode(written))
    return sequence


def drafted(sequence, k=8, **options):
    return sequence.vocabulary.decode(sequence.draft(k, **options)).decode()


def tokens_a_pass(sequence, output):
    passes = 0
    while (done := len(sequence.tokens)) < len(output):
        drafts = sequence.draft(8)
        assert len(drafts) <= 8 and sequence.validate(drafts) == len(drafts)
        right = max(n for n in range(len(drafts) + 1) if drafts[:n] == output[done : done + n])
        assert sequence.accept(output[done : done + right + 1])
        passes += 1
    return len(output) / passes


@pytest.mark.parametrize("vocabulary", ["llama3_vocabulary", "smol_vocabulary"])
def test_json_is_drafted_in_the_models_own_whitespace_and_tokens(request, vocabulary):
    compiler = mw.Compiler(request.getfixturevalue(vocabulary))
    for flags in ({}, {"indent": 2}, {"indent": 4}, {"indent": "\t"}, {"separators": ",:"}):
        sequence = start(compiler, mw.JsonSchema(ORDER, key_order="loose"), ASKED)
        output = compiler.vocabulary.encode(json.dumps(AN_ORDER, **flags))
        assert tokens_a_pass(sequence, output) > 3, flags


@pytest.mark.parametrize(
    ("constraint", "prompt", "written", "expected"),
    [
        (mw.JsonSchema(ORDER), ASKED, '{"customer": "Wil', "helmina Okonkwo"),
        (mw.JsonSchema(ORDER), "", '{"customer": "Al",', ' "delivery_address": "'),
        (mw.JsonSchema(ORDER), "", '{\n   "customer": "Al",\n', '   "delivery_address": "'),
        (mw.JsonObject(), "", '{"a": [{"x": 1, "why": 2}, {"x": 5,', ' "why": '),
        (mw.Choice(["refund_request", "complaint"]), "", "ref", "und_request"),
        (mw.Regex(r"\d+ degrees Celsius"), "", "21 degrees", " Celsius"),
        (mw.Grammar('root ::= "SELECT " [a-z]+ " FROM users"'), "", "SELECT id FROM", " users"),
        (mw.JsonSchema(ORDER), "", '{"customer": "0.' + "0" * 30, "0" * 9),
        (
            mw.Grammar('start: "let" NAME "=" NAME\nNAME: /[a-z]+/\n%ignore " "'),
            "to zanzibar",
            "let x = zanz",
            "ibar",
        ),
        (None, ASKED, "Send it to 17 Quays", "ide Terrace"),
    ],
)
def test_every_kind_of_constraint_is_drafted(compiler, constraint, prompt, written, expected):
    assert drafted(start(compiler, constraint, prompt, written)).startswith(expected)


def test_a_special_token_that_the_constraint_names_is_drafted(compiler):
    sequence = start(compiler, mw.Grammar('start: "call" <|python_tag|> "go()"'))
    encode = compiler.vocabulary.encode
    assert sequence.draft(8) == [*encode("call"), 128_010, *encode("go()")]


def test_a_peers_constraint_is_drafted_from_the_prompt(llama3_vocabulary):
    compiler = mw.Compiler(llama3_vocabulary, backend="guidance")
    sequence = start(compiler, mw.Regex("[A-Za-z]+"), ASKED, "Wil")
    assert drafted(sequence) == "helmina"


def test_it_stops_where_it_is_unsure(compiler):
    sequence = start(compiler, mw.JsonSchema(record(a=TEXT, b=TEXT)), written='{"a": "Once upon')
    assert drafted(sequence, min_odds=0.95) == ""
    assert drafted(sequence, min_odds=0).startswith('", "b": "')


def test_no_text_of_one_output_is_drafted_for_another(llama3_vocabulary):
    compiler, constraint = mw.Compiler(llama3_vocabulary), mw.JsonSchema(record(secret=TEXT))
    output = llama3_vocabulary.encode('{"secret": "hunter swordfish 4711"}')
    for _ in range(30):
        tokens_a_pass(start(compiler, constraint, "It is hunter swordfish 4711."), output)
    for length in range(len(output) - 1):
        sequence = start(compiler, constraint)
        sequence.commit(output[:length])
        unseen = [word for word in ("hun", "swo", "fi", "47") if word not in sequence.text]
        assert not any(word in drafted(sequence, min_odds=0) for word in unseen)


def test_whitespace_is_learnt_from_earlier_outputs(llama3_vocabulary):
    compiler, constraint = mw.Compiler(llama3_vocabulary), mw.JsonSchema(ORDER)
    output = llama3_vocabulary.encode(json.dumps(AN_ORDER, indent=4))
    tokens_a_pass(start(compiler, constraint), output)
    assert drafted(start(compiler, constraint)).startswith('{\n    "customer": "')


def test_a_rollback_and_a_fork_keep_their_own_text(compiler):
    sequence = start(compiler, mw.Regex(".*"), written="Zanzibar Archipelago, then Zanz")
    twin, before = sequence.fork(), list(sequence.tokens)
    assert drafted(sequence).startswith("ibar Archipelago")
    late_twin = sequence.fork()
    assert sequence.follow(compiler.vocabulary.encode("Zanzibar Channel, and so then Zanz"))
    assert drafted(sequence).startswith("ibar Channel")
    for one in (twin, late_twin):
        assert drafted(one).startswith("ibar Archipelago") and one.tokens == before


def test_drafts_keep_to_the_rules(compiler):
    words = mw.Choice(["one two three four five"])
    assert drafted(start(compiler, words, max_tokens=3)) == "one two"
    (three,) = compiler.vocabulary.encode(" three")
    assert drafted(start(compiler, words, stop_token_ids=[three])) == "one two"
    assert drafted(start(compiler, words, answer_prefix="one two")) == " three four five"
    tagged = mw.Grammar('start: text "!"\ntext[max_tokens=2]: /[a-z ]+/')
    assert drafted(start(compiler, tagged, "red green blue pink", "red"), min_odds=0) in (
        " green",
        "!",
    )
    whole = start(compiler, mw.Regex("[a-z ]*"), "red green blue pink", "red", stop=" blue")
    assert drafted(whole, min_odds=0) == " green blue"
    budget = mw.JsonSchema(TEXT | {"x-maskwright": {"finish_within_budget": True}})
    tight = start(compiler, budget, "red green blue pink", '"red', max_tokens=5)
    assert tight.accept(tight.draft(8, 0)) and tight.closing_length <= 5 - len(tight.tokens)
    finished = start(compiler, words)
    finished.abort()
    assert finished.draft(8) == finished.draft(0) == start(compiler, words).draft(-1) == []


def test_reasoning_is_drafted_as_free_text_and_the_answer_from_the_constraint(compiler):
    markers = ReasoningMarkers("<think>", "</think>")
    sequence = start(compiler, mw.Choice(["not known"]), ASKED, "It is Wil", reasoning=markers)
    assert drafted(sequence).startswith("helmina Okonkwo")
    assert sequence.accept(compiler.vocabulary.encode("</think>"))
    assert drafted(sequence) == "not known"


def test_a_batch_gets_what_each_sequence_would(compiler):
    sequences = [start(compiler, mw.JsonSchema(ORDER)), start(compiler, None, ASKED, "Wil")] * 2
    limits = [3, 2, 0, 1]
    alone = [sequence.draft(limit) for sequence, limit in zip(sequences, limits, strict=True)]
    assert draft_sequences(sequences, limits) == alone
    assert list(map(len, alone)) == limits


@settings(max_examples=60)
@given(st.integers(), st.sampled_from([mw.JsonObject(), mw.JsonSchema(ORDER), mw.Regex("(?s).*")]))
def test_drafting_changes_nothing_on_any_walk(byte_vocabulary, seed, constraint):
    chance, compiled = random.Random(seed), mw.Compiler(byte_vocabulary).compile(constraint)
    prompt = [chance.randrange(-5, 300) for _ in range(50)]
    sequence = SequenceState(byte_vocabulary, compiled, prompt=prompt)
    masks = mw.allocate_bitmask(2, byte_vocabulary.size)
    for _ in range(150):
        sequence.fill_bitmask(masks, 0)
        drafts = sequence.draft(12, 0)
        sequence.fill_bitmask(masks, 1)
        assert (masks[0] == masks[1]).all()
        assert sequence.accept(drafts[: chance.randrange(4)])
        for byte in chance.choices(b'{}[]":,\\ \n1.-taB\xc3\xa9', k=6):
            sequence.accept([byte])
        if chance.random() < 0.1:
            sequence.rollback(chance.randint(0, len(sequence.tokens)))


def test_dearer_rows_ask_for_better_odds():
    def min_odds(row_seconds):
        cost = DraftCost()
        for rows in [1, 3, 8, 5] * 30:
            cost.record(rows, 2, 1 + rows * row_seconds)
        return cost.min_odds

    assert min_odds(0.001) < 0.05 < min_odds(0.1) < 0.2 < min_odds(1) < 0.5


@pytest.mark.parametrize(
    "seconds",
    [lambda rows: 1, lambda rows: rows, lambda rows: 1 if rows == 1 else 2.5 * -(-rows // 4)],
    ids=["flat", "linear", "in fours"],
)
def test_the_number_of_drafts_comes_close_to_the_best_for_the_passes_times(seconds):
    chance, times, counts = random.Random(0), PassTimes(), []
    odds = [0.9, 0.85, 0.8, 0.4, 0.3, 0.2, 0.1, 0.1, 0.1]
    for _ in range(600):
        counts.append(count := times.best_count(odds))
        luck = chance.random()
        kept = 1 + sum(one > luck for one in odds[:count])
        times.record(count + 1, kept, seconds(count + 1) * chance.uniform(0.9, 1.1))

    def speed(counts):
        return sum(1 + sum(odds[:n]) for n in counts) / sum(seconds(n + 1) for n in counts)

    assert speed(counts) > 0.95 * max(speed([count]) for count in range(10))
