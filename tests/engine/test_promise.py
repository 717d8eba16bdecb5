"""The cases that every host must pass, in our own engine."""

from engine_requests import request, run
from host_cases import Refused, check, every_case

from maskwright.decoding import ReasoningMarkers


@every_case
def test_the_promise_holds(make_engine, case):
    engine = make_engine(reasoning=ReasoningMarkers("", "~") if case.reasons else None)
    vocabulary = engine.vocabulary

    def run_case(case):
        bias = case.bias(vocabulary.eos_token_ids, *vocabulary.encode("~"))
        sampling = {"max_tokens": case.max_tokens, "stop": case.stop, "logit_bias": bias}
        (output,) = run(engine, [request("Say:", case.constraint, **sampling)])
        if isinstance(output, Exception):
            raise Refused(output)
        assert output.is_complete == case.is_valid
        return output.text, output.finish_reason

    check(case, run_case)
