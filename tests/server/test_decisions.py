"""`/v1/decisions`, through OpenAI's own client."""

import openai
import pytest
from openai.types import Decision

TEXT = "We climbed the Eiffel Tower, and then had dinner by the Seine. It was a wonderful day."
CITIES = [{"value": "Rome"}, {"value": "Paris", "description": "in France"}, {"value": "Oslo"}]
CITY = {"type": "choice", "name": "city", "instructions": "Which city is it?", "choices": CITIES}
HOLDS = {"type": "predicate", "instructions": [{"type": "input_text", "text": "They had dinner."}]}
LEVELS = [{"label": "bad"}, {"label": "fair", "description": "neither"}, {"label": "good"}]
MOOD = {"type": "score", "instructions": "How was the day?", "levels": LEVELS}


def decide(server, *questions, input=TEXT, **extra):
    return server.client.decisions.create(
        model=server.model, input=input, questions=questions, extra_body=extra
    )


def test_each_kind_of_question_is_answered_in_order(server):
    decision = Decision.model_validate(decide(server, CITY, HOLDS, MOOD).to_dict())
    city, holds, mood = decision.answers
    assert (city.name, city.choice, holds.name) == ("city", "Paris", None)
    assert [one.value for one in city.probabilities] == ["Rome", "Paris", "Oslo"]
    assert city.confidence == city.probabilities[1].probability
    assert 0 < holds.probability < 1
    assert [(one.value, one.label) for one in mood.probabilities] == [
        *enumerate(level["label"] for level in LEVELS)
    ]
    assert sum(one.probability for one in mood.probabilities) == pytest.approx(1)
    assert mood.score == pytest.approx(sum(p.value * p.probability for p in mood.probabilities))


def test_the_order_of_the_choices_changes_no_probability(server):
    answers = decide(server, CITY, CITY | {"choices": CITIES[::-1]}).answers
    one, other = ({p.value: p.probability for p in answer.probabilities} for answer in answers)
    assert one == pytest.approx(other, abs=1e-3)


def test_the_input_is_read_once(server):
    questions = [{"type": "predicate", "instructions": f"Number {n}?"} for n in range(4)]
    usage = decide(server, *questions, input=TEXT * 8, calibrate=False).usage
    read = usage.input_tokens - usage.input_tokens_details.cached_tokens
    assert read < 2 * usage.input_tokens / len(questions)


def test_a_boolean_and_a_string_of_its_text_are_two_choices(server):
    choices = [{"value": True}, {"value": "true"}, {"value": False}]
    (answer,) = decide(server, CITY | {"choices": choices}, calibrate=False).answers
    assert [repr(one.value) for one in answer.probabilities] == ["True", "'true'", "False"]


def test_the_model_reads_every_item_of_a_conversation(server):
    items = [
        {"role": "system", "content": "Be strict."},
        {"role": "user", "content": [{"type": "input_json", "data": {"asks": "Where am I?"}}]},
        {"type": "function_call", "call_id": "1", "name": "locate", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "1", "output": "Oslo, Norway"},
        {"role": "assistant", "content": "You are in Oslo."},
    ]
    assert decide(server, CITY, input=items).answers[0].choice == "Oslo"


@pytest.mark.parametrize(
    ("extra", "param"),
    [
        ({"questions": []}, "questions"),
        ({"questions": [{"type": "rank"}]}, "questions.0.type"),
        ({"questions": [CITY | {"choices": CITIES[:1]}]}, "questions.0.choices"),
        ({"questions": [HOLDS, CITY | {"choices": CITIES * 2}]}, "questions.1"),
        ({"questions": [HOLDS | {"instructions": "word " * 2000}]}, "input"),
        ({"input": "word " * 2000}, "input"),
        ({"input": [{"role": "user", "content": [{"type": "input_image"}]}]}, "input.0.content"),
        ({"stream": True}, "stream"),
        ({"guided_regex": "a"}, "guided_regex"),
    ],
)
def test_a_bad_field_is_a_400_that_names_it(server, extra, param):
    with pytest.raises(openai.BadRequestError) as caught:
        decide(server, HOLDS, **extra)
    assert caught.value.param == param
