"""Random lives for a batch of sequences. Every mask must be what the committed tokens imply."""

from dataclasses import dataclass, field

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule
from toy_decoding import (
    BACKENDS,
    BATCH,
    EOS,
    PERSON,
    STOPS,
    THINK,
    USER,
    VOCABULARY,
    WHITESPACE,
    bits,
    encode,
    fresh_mask,
    ids,
    sequence,
)

import maskwright as mw

END = THINK.end.encode()
TEXT = range(len(VOCABULARY.tokens))
CONSTRAINTS = [None, PERSON, mw.Regex("(ab|name)+x?"), mw.Choice(["abc", "ab", "true 12"])]
LIKELY = [EOS, USER, *ids("</", "think", ">", ">{", "ink>", '{"', '","', "}", "ab", "x", "12")]


@dataclass
class Life:
    """A sequence, and a plain restatement of the rules that it should follow."""

    constraint: object
    backend: str
    rules: dict
    drafts: list = field(default_factory=list)

    def __post_init__(self):
        self.state = sequence(self.constraint, self.backend, **self.rules)
        self.stops = STOPS | set(self.rules["stop_token_ids"])

    def thought(self, tokens):
        return VOCABULARY.decode(t for t in tokens if t not in VOCABULARY.special_token_ids)

    def expected(self, tokens):
        start = 0
        while self.rules["reasoning"] and END not in (thought := self.thought(tokens[:start])):
            if start == len(tokens):
                return self.expected_in_reasoning(tokens, thought)
            start += 1

        early = len(tokens) < self.rules["min_tokens"]
        if self.constraint is None:
            return set(TEXT) - self.stops if early else set(range(VOCABULARY.size))
        answer, gap = tokens[start:], set()
        if self.rules["reasoning"]:
            used = len(thought.partition(END)[2])
            while answer and answer[0] in WHITESPACE:
                used, answer = used + len(VOCABULARY.tokens[answer[0]]), answer[1:]
            gap = {t for t in WHITESPACE if not answer and used + len(VOCABULARY.tokens[t]) <= 8}
        mask = fresh_mask(self.constraint, answer, self.backend, self.stops) | gap
        return (mask - self.stops or mask) if early else mask

    def expected_in_reasoning(self, tokens, thought):
        if len(tokens) >= self.rules["thinking_token_budget"]:
            begun = max(n for n in range(len(END)) if thought.endswith(END[:n]))
            return {encode(END[begun:].decode())[0]}
        overruns = {
            t for t in range(256, EOS) if END in (thought + VOCABULARY.tokens[t]).rstrip()[:-1]
        }
        held = self.stops if len(tokens) < self.rules["min_tokens"] else set()
        return set(TEXT) - held - (overruns if self.constraint else set())

    def in_place_of(self, tokens, token):
        thought = self.thought(tokens)
        if not (self.constraint and self.rules["reasoning"] and token in self.stops):
            return [token]
        begun = max(n for n in range(len(END)) if thought.endswith(END[:n]))
        run = [token] if END in thought else encode(END[begun:].decode())
        return run[: self.rules["max_tokens"] - len(tokens)]

    def expected_drafts(self):
        kept = []
        for token in self.drafts:
            if token in self.stops or token not in self.expected(self.state.tokens + kept):
                break
            kept.append(token)
        return kept[: self.rules["max_tokens"] - len(self.state.tokens) - 1]


lives = st.builds(
    Life,
    st.sampled_from(CONSTRAINTS),
    st.sampled_from(BACKENDS),
    st.fixed_dictionaries(
        {
            "reasoning": st.sampled_from([None, THINK]),
            "thinking_token_budget": st.sampled_from([0, 3, 99]),
            "min_tokens": st.sampled_from([0, 4]),
            "max_tokens": st.sampled_from([6, 40]),
            "stop_token_ids": st.sampled_from([(), (USER,), (ord("x"),)]),
        }
    ),
)


def pick(chance, mask):
    likely = sorted(mask.intersection(LIKELY))
    return chance.choice(likely if likely and chance.random() < 0.7 else sorted(mask))


class Batch(RuleBasedStateMachine):
    @initialize(
        lives=st.lists(lives, min_size=2, max_size=4), chance=st.randoms(use_true_random=True)
    )
    def start(self, lives, chance):
        self.lives, self.chance = lives, chance

    @rule(life=lives)
    def replace_the_finished(self, life):
        self.lives = [life, *(old for old in self.lives if not old.state.is_finished)][:5]

    @rule(count=st.integers(1, 5), flaw=st.none() | st.sampled_from(LIKELY), ends=st.booleans())
    def draft(self, count, flaw, ends):
        for life in self.live_ones():
            drafts = ids("</", "think", ">") if ends and life.state.is_reasoning else []
            life.drafts = drafts
            while len(drafts) < count and life.expected_drafts() == drafts:
                drafts.append(pick(self.chance, life.expected(life.state.tokens + drafts)))
            if flaw is not None:
                drafts.insert(self.chance.randint(0, len(drafts)), flaw)
            life.state.propose(drafts)

    @rule()
    def preempt(self):
        life = self.chance.choice(self.lives)
        life.state.preempt()
        life.drafts = []

    @rule()
    def jump(self):
        for life in self.live_ones():
            before = life.state.tokens.copy()
            for token in life.state.jump():
                assert token in life.expected(before)
                before.append(token)
                life.drafts = []

    @rule(steps=st.integers(1, 3))
    def step(self, steps):
        for _ in range(steps):
            scheduled = [life for life in self.live_ones() if self.chance.random() < 0.8]
            self.chance.shuffle(scheduled)
            masks = BATCH.fill([life.state for life in scheduled])
            for life, offset, drafts in zip(scheduled, masks.offsets, masks.drafts, strict=True):
                assert drafts == life.expected_drafts()
                rows = [bits(row) for row in masks.bitmask[offset : offset + len(drafts) + 1]]
                for at, row in enumerate(rows):
                    assert row == life.expected(life.state.tokens + drafts[:at])
                accepted = self.chance.randint(0, len(drafts))
                tokens = [*drafts[:accepted], pick(self.chance, rows[accepted])]
                before = life.state.tokens + tokens[:-1]
                gained = tokens[:-1] + life.in_place_of(before, tokens[-1])
                assert life.state.commit(tokens) == gained
                life.drafts = []

    @invariant()
    def none_fails_and_a_stop_is_valid(self):
        for life in self.lives:
            assert life.state.error is None
            is_whole = life.state.finish_reason == "stop" and life.constraint is not None
            assert not is_whole or life.state.is_complete

    def live_ones(self):
        return [life for life in self.lives if not life.state.is_finished]


TestBatch = Batch.TestCase
TestBatch.settings = settings(max_examples=100, stateful_step_count=25)
