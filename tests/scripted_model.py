"""A `Model` whose answers a test dictates. Each character is a token, and comes as one update."""

import math
from concurrent.futures import Future

from maskwright.constraints.forms import as_constraint
from maskwright.model import Model
from maskwright.model.checking import Check
from maskwright.model.handle import Handle
from maskwright.model.outputs import Admission, Token, Update


class ScriptedModel(Model):
    """`script` gives a request's text, or the text and the probability of its last value."""

    model_name, has_chat_template, max_model_len = "scripted", True, None

    def __init__(self, script, window=4):
        self.script, self._window = script, window
        self.sampling_defaults, self.requests = {}, []

    def submit(self, request, on_update):
        self.requests.append(request)
        said = self.script(request)
        text, probability = (said, 1.0) if isinstance(said, str) else said
        constraint = as_constraint(request.constraint)
        check = constraint and Check(constraint)
        assert not check or check.can_go_on(text), f"the constraint bars {text}"
        admitted = Future()
        admitted.set_result(Admission(1))
        doubted = len(text.rstrip('"]}')) - 1
        for at, character in enumerate(text):
            logprob = math.log(probability) if at == doubted else 0.0
            token = Token(0, character.encode(), "sampled", logprob=logprob)
            on_update(Update(0, character, tokens=(token,)))
        is_complete = not check or check.valid_form(text) is not None
        reason = "stop" if is_complete else "length"
        on_update(Update(0, finish_reason=reason, is_complete=is_complete))
        return Handle(admitted, lambda: None)

    def close(self):
        pass
