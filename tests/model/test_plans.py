"""What a plan is sent when one of its requests is aborted."""

from concurrent.futures import Future

import pytest

from maskwright.engine import Admission, EngineClosedError, Handle, Update
from maskwright.model.plans import WatchedRequest, run


def text_of_aborted_request(is_enough):
    def submit(request, on_update):
        admitted = Future()
        admitted.set_result(Admission(1))
        on_update(Update(0, "Ad"))
        on_update(Update(0, finish_reason="abort"))
        return Handle(admitted, lambda: None)

    def plan():
        (output,) = yield [WatchedRequest("Name?", is_enough=lambda text: is_enough)]
        return output.text

    ((_, text),) = run(submit, [plan()], window=1)
    return text


def test_an_answer_that_a_closing_model_cuts_short_is_not_taken_for_the_whole():
    assert text_of_aborted_request(is_enough=True) == "Ad"
    with pytest.raises(EngineClosedError):
        text_of_aborted_request(is_enough=False)
