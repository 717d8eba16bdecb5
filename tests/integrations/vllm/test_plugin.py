"""Start-up and validation, on stand-ins that have the names and signatures of vLLM's seams."""

import asyncio
import json
import logging
import os
import subprocess
import sys
from abc import abstractmethod
from collections import namedtuple
from types import SimpleNamespace

import host_cases
import pytest
from host_models import allowed, sampler
from host_schemas import LONG_LIST, slow_schema
from vllm_stand_ins import StructuredOutputsParams, VLLMValidationError

from maskwright.integrations.vllm import register

CONFIG = SimpleNamespace(backend="auto", disable_any_whitespace=False, reasoning_parser=None)
EOS = 2


@pytest.fixture
def validate(vllm, model_config, smol_tokenizer):
    register()

    def validate(config=CONFIG, model=model_config, tokenizer=smol_tokenizer, **fields):
        params = vllm.SamplingParams(**fields)
        params._validate_structured_outputs(model, config, tokenizer)
        return params

    return validate


def start_engine(vllm, model_config, config=CONFIG):
    return vllm.StructuredOutputManager(vllm_config(model_config, config))


def vllm_config(model_config, config=CONFIG):
    return SimpleNamespace(
        model_config=model_config,
        structured_outputs_config=config,
        num_speculative_tokens=2,
        speculative_config=None,
    )


def admitted(vllm, manager, params):
    request = vllm.Request(params)
    manager.grammar_init(request)
    return request


def grammar_of(vllm, manager, params):
    return admitted(vllm, manager, params).structured_output_request.grammar


def is_stock(vllm):
    return not hasattr(vllm.StructuredOutputManager.__init__, "__wrapped__")


def changed(namespace, **fields):
    return SimpleNamespace(**vars(namespace) | fields)


def run(program, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "MASKWRIGHT_VLLM"}
    command = [sys.executable, "-c", program]
    return subprocess.run(command, env=environment | variables, capture_output=True, text=True)


def test_without_the_variable_nothing_is_imported():
    result = run(
        "import sys; from maskwright.integrations.vllm import register; before = set(sys.modules)\n"
        "register(); print(set(sys.modules) - before, 'vllm' in before, 'torch' in before)"
    )
    assert (result.stdout, result.stderr) == ("set() False False\n", "")


@pytest.mark.parametrize("missing", ["vllm", "maskwright._kernel"])
def test_what_cannot_be_imported_fails_the_call_and_not_the_import(missing):
    result = run(
        f"import sys; sys.modules[{missing!r}] = None\n"
        "from maskwright.integrations.vllm import register; print('loaded'); register()",
        MASKWRIGHT_VLLM="1",
    )
    assert result.stdout == "loaded\n"
    assert "RuntimeError: MASKWRIGHT_VLLM is set, but Maskwright cannot start" in result.stderr


@pytest.mark.parametrize("value", ["", "0", "False"])
def test_the_variable_can_say_no(vllm, monkeypatch, value):
    monkeypatch.setenv("MASKWRIGHT_VLLM", value)
    register()
    assert is_stock(vllm)


def test_an_unclear_value_is_refused(monkeypatch):
    monkeypatch.setenv("MASKWRIGHT_VLLM", "native")
    with pytest.raises(RuntimeError, match="must be 1 or 0, not 'native'"):
        register()


@pytest.mark.parametrize(
    "damage",
    [
        lambda vllm: delattr(vllm.SamplingParams, "_validate_structured_outputs"),
        lambda vllm: setattr(vllm.StructuredOutputGrammar, "rollback", lambda self, k, why: None),
        lambda vllm: setattr(vllm.StructuredOutputGrammar, "jump", abstractmethod(lambda self: 0)),
        lambda vllm: delattr(sys.modules["vllm.exceptions"], "VLLMValidationError"),
    ],
)
def test_a_missing_seam_stops_the_start_with_nothing_replaced(vllm, damage):
    damage(vllm)
    with pytest.raises(RuntimeError, match=r"vLLM 0.35.0 .*supports vLLM 0.32 to 0.36"):
        register()
    assert is_stock(vllm)


def test_the_rust_front_end_is_refused(vllm, monkeypatch, model_config, caplog):
    monkeypatch.setenv("VLLM_USE_RUST_FRONTEND", "1")
    with pytest.raises(RuntimeError, match="Unset VLLM_USE_RUST_FRONTEND"):
        register()
    monkeypatch.setenv("VLLM_USE_RUST_FRONTEND", "auto")
    register()
    params = vllm.SamplingParams(regex="a", _backend="xgrammar")
    with pytest.raises(ValueError, match="its API server lacks the plugin"):
        grammar_of(vllm, start_engine(vllm, model_config), params)


def test_streaming_input_takes_no_constraint(vllm, validate):
    with pytest.raises(VLLMValidationError, match="streaming input"):
        vllm.AsyncLLM._validate_streaming_input_sampling_params(validate(regex="a"))


@pytest.mark.parametrize(
    ("version", "level"), [("0.32.0", "INFO"), ("0.35.1+cpu", "INFO"), ("0.37.0", "WARNING")]
)
def test_an_engine_logs_one_line_and_enforces_whatever_backend_was_named(
    vllm, model_config, smol_tokenizer, caplog, level
):
    register()
    register()
    with caplog.at_level(logging.INFO, "vllm"):
        manager = start_engine(vllm, model_config, changed(CONFIG, backend="xgrammar"))
    [record] = caplog.records
    assert record.levelname == level and "in place of xgrammar" in record.message
    params = vllm.SamplingParams(json='{"not": {"const": 1}}', _backend="maskwright")
    grammar = grammar_of(vllm, manager, params)
    assert not grammar.accept_tokens("r", [*smol_tokenizer.encode("1"), EOS])
    assert grammar.accept_tokens("r", [*smol_tokenizer.encode("2"), EOS])


def test_masks_have_the_models_width_and_its_generation_configs_eos(vllm, validate, model_config):
    manager = start_engine(vllm, model_config)
    request = admitted(vllm, manager, validate(json={"type": "integer"}))
    assert manager.accept_tokens(request, manager.tokenizer.encode("1"))
    mask = manager.grammar_bitmask({"r": request}, ["r"], {})
    assert mask.shape[1] * 32 == model_config.get_vocab_size()
    assert mask[0, 0] & 0b111 == 0b101 and not mask[0, -4:].any()


@pytest.mark.parametrize("fields", [{"runner_type": "pooling"}, {"skip_tokenizer_init": True}])
def test_an_engine_that_takes_no_constraints_starts(vllm, model_config, fields):
    register()
    config = changed(model_config, get_vocab_size=None, **fields)
    assert start_engine(vllm, config).vllm_config.model_config is config


@pytest.mark.parametrize(
    ("server_is_compact", "fields", "valid", "invalid"),
    [
        (False, {}, "[1, 2]", "[1," + " " * 1000 + "2]"),
        (False, {"disable_any_whitespace": True}, "[1,2]", "[1, 2]"),
        (False, {"whitespace_pattern": ""}, "[1,2]", "[1, 2]"),
        (True, {}, "[1,2]", "[1, 2]"),
        (True, {"whitespace_pattern": "\t?"}, "[1,\t2]", "[1, 2]"),
    ],
    ids=range(5),
)
def test_whitespace_options_reach_the_engine(
    vllm, validate, model_config, server_is_compact, fields, valid, invalid
):
    config = changed(CONFIG, disable_any_whitespace=server_is_compact)
    manager = start_engine(vllm, model_config, config)
    grammar = grammar_of(vllm, manager, validate(config, json={"type": "array"}, **fields))
    assert not grammar.accept_tokens("r", [*manager.tokenizer.encode(invalid), EOS])
    assert grammar.accept_tokens("r", [*manager.tokenizer.encode(valid), EOS])


def tag(format):
    return json.dumps({"type": "structural_tag", "format": format})


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"json": {"properties": {"a": {"type": "intger"}}}}, "^/properties/a/type: "),
        ({"json": {"maximum": float("nan")}}, "^/maximum: "),
        ({"json": ""}, "^line 1, column 1: not valid JSON"),
        ({"json": "[" * 100_000}, "nests too deeply"),
        ({"json": {}, "whitespace_pattern": "("}, "whitespace"),
        ({"json_object": False}, "must be true"),
        ({"regex": "a(b"}, "^line 1, column 2: "),
        ({"choice": []}, "at least one choice"),
        ({"choice": ["a", "\ud800"]}, "^/1: "),
        ({"grammar": " "}, "^line 1, column "),
        ({"structural_tag": ""}, "not valid JSON"),
        ({"structural_tag": tag({"type": "token", "token": "<|gone|>"})}, "^/format/token: "),
        ({"regex": "a", "choice": ["a"]}, "exactly one of"),
        ({}, "exactly one of"),
        ({"regex": "a", "tokenizer": None}, "need a tokenizer"),
    ],
    ids=range(15),
)
def test_a_bad_request_is_a_client_error_that_says_where(validate, fields, message):
    with pytest.raises(VLLMValidationError, match=message):
        validate(**fields)


def test_a_constraint_wins_over_ignore_eos(validate):
    assert not validate(regex="a").ignore_eos


def test_a_diffusion_model_is_refused(validate, model_config):
    with pytest.raises(VLLMValidationError, match="diffusion"):
        validate(regex="a", model=changed(model_config, is_diffusion=True))


def test_a_stop_token_that_bars_the_first_step_is_refused(validate, smol_tokenizer):
    with pytest.raises(VLLMValidationError, match="'7'") as refusal:
        validate(regex="71", stops=smol_tokenizer.encode("7"))
    assert refusal.value.parameter == "stop_token_ids"


def test_a_schema_travels_as_text_and_its_request_can_be_used_again(
    validate, model_config, smol_tokenizer
):
    schema = {"const": 10**30, "description": "\ud800"}
    params = validate(json=schema)
    sent = dict(vars(params.structured_outputs))
    assert json.loads(sent["json"].encode()) == schema
    params._validate_structured_outputs(model_config, CONFIG, smol_tokenizer)
    assert vars(params.structured_outputs) == sent


def test_generate_refuses_before_a_stream_can_start(vllm, model_config):
    register()
    engine = vllm.AsyncLLM(vllm_config(model_config))
    params = vllm.SamplingParams(regex="(")
    with pytest.raises(VLLMValidationError):
        engine.generate("Hello", params, "r")
    params.structured_outputs = None
    assert hasattr(engine.generate("Hello", sampling_params=params, request_id="r"), "__anext__")


@pytest.mark.parametrize("way", ["route", "generate"])
def test_the_event_loop_turns_during_a_large_compile(vllm, model_config, way):
    register()
    config, schema = vllm_config(model_config), slow_schema(1500)
    if way == "route":
        request = vllm.ChatCompletionRequest(guided_json=schema)
        step = vllm.OnlineRenderer(config).render_chat(request)
    else:
        step = anext(vllm.AsyncLLM(config).generate("Hello", vllm.SamplingParams(json=schema), "r"))

    async def serve():
        task = asyncio.ensure_future(step)
        for _ in range(3):
            await asyncio.sleep(0)
        assert not task.done()
        await task

    with pytest.raises(VLLMValidationError, match=r"^/properties/legs/type: "):
        asyncio.run(serve())


def test_beam_search_refuses_the_constraint_that_it_would_ignore(vllm, model_config):
    register()
    render = vllm.OnlineRenderer(vllm_config(model_config)).render_chat
    assert asyncio.run(render(vllm.ChatCompletionRequest(use_beam_search=True))) == "prompt"
    with pytest.raises(VLLMValidationError, match="beam search"):
        asyncio.run(render(vllm.ChatCompletionRequest(use_beam_search=True, guided_regex="a")))


def test_an_answer_goes_beside_tools_even_if_xgrammar_refuses_it(vllm):
    register()
    fits = sys.modules["vllm.parser.abstract_parser"]._xgrammar_supports
    assert fits(vllm.SamplingParams(json={"not": {"const": 1}}).structured_outputs)
    assert not fits(vllm.SamplingParams(json={"type": "intger"}).structured_outputs)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ({"guided_regex": "a", "guided_json": None}, {"regex": "a"}),
        ({"guided_json": False}, {"json": "false"}),
        ({"guided_whitespace_pattern": " "}, None),
        ({"guided_regex": "a", "structured_outputs": {"regex": "b"}}, {"regex": "b"}),
        (
            {"guided_whitespace_pattern": " ", "structured_outputs": {"json_object": True}},
            {"json_object": True, "whitespace_pattern": " "},
        ),
        ({"guided_regex": "a", "guided_choice": ["a"]}, "guided_choice and one of another kind"),
        ({"guided_regex": "a", "structured_outputs": {"json": {}}}, "guided_regex and one of"),
        ({"guided_choice": "a"}, "^guided_choice: "),
    ],
)
def test_the_guided_fields_are_read_as_on_our_server(vllm, body, expected):
    register()
    newer = body.get("structured_outputs")
    body = body | {"structured_outputs": newer and StructuredOutputsParams(**newer)}
    request = vllm.CompletionRequest(**body)
    if isinstance(expected, str):
        with pytest.raises(VLLMValidationError, match=expected):
            request.extract_structured_outputs()
    else:
        expected = expected and StructuredOutputsParams(**expected)
        assert request.extract_structured_outputs() == request.structured_outputs == expected


@host_cases.every_case
def test_the_promise_holds(vllm, validate, model_config, smol_tokenizer, case):
    def run(case):
        config = changed(CONFIG, reasoning_parser="!" if case.reasons else None)
        kind = "regex" if isinstance(case.spec, str) else "json"
        try:
            params = validate(max_tokens=case.max_tokens, stop=case.stop, **{kind: case.spec})
        except VLLMValidationError as error:
            raise host_cases.Refused(f"{error.parameter}: {error}") from None
        manager = start_engine(vllm, model_config, config)
        request = admitted(vllm, manager, params)
        processor = vllm.LLMEngine(manager.vllm_config).output_processor
        processor.add_request(request)
        detokenizer = processor.request_states["r"].detokenizer
        sample = sampler(case.bias([0, EOS], *smol_tokenizer.encode("!")))
        for _ in range(case.max_tokens):
            token = sample(allowed(manager.grammar_bitmask({"r": request}, ["r"], {})[0]))
            request.append_output_token_ids(token)
            assert manager.accept_tokens(request, [token])
            if has_stopped := detokenizer.update([token], token <= EOS) or token <= EOS:
                break
        text = detokenizer.output_text
        return text.removeprefix("!" * case.reasons), "stop" if has_stopped else "length"

    host_cases.check(case, run)


@pytest.mark.parametrize(("version", "second"), [("0.32.0", 2), ("0.33.0", 3), ("0.37.0", 3)])
def test_a_step_is_filled_in_the_rows_of_its_version(vllm, validate, model_config, second):
    manager = start_engine(vllm, model_config)
    requests = {name: admitted(vllm, manager, validate(regex=name)) for name in ("12", "34")}
    one, two, three, four = manager.tokenizer.encode("1234")
    mask = manager.grammar_bitmask(requests, ["12", "34"], {"12": [one], "34": [three, -1]})
    assert len(mask) == second + 3 and (mask[-1] == -1).all()
    assert (allowed(mask[1]), allowed(mask[second + 1])) == ([two], [four])


def test_a_dead_end_fails_its_request_and_says_why(vllm, validate, model_config, caplog):
    manager = start_engine(vllm, model_config)
    one, seven = manager.tokenizer.encode("17")
    request = admitted(vllm, manager, validate(regex="17", stops=[seven]))
    assert manager.accept_tokens(request, [one])
    assert allowed(manager.grammar_bitmask({"r": request}, ["r"], {})[0]) == [0, EOS, seven]
    assert not manager.accept_tokens(request, [EOS])
    assert f"without the stop token {seven}" in caplog.text


def test_a_prefill_node_leaves_the_budget_to_the_decode_node(validate):
    schema = LONG_LIST | {"x-maskwright": {"finish_within_budget": True}}
    with pytest.raises(VLLMValidationError, match="finish_within_budget needs"):
        validate(json=schema, max_tokens=1)
    transfer = {"kv_transfer_params": {"do_remote_decode": True}}
    assert validate(json=schema, max_tokens=1, extra_args=transfer).max_tokens == 1


@pytest.mark.parametrize("version", ["0.32.0"])
def test_the_scheduler_drafts_for_answers_and_for_free_requests(vllm, validate, model_config):
    manager = start_engine(vllm, model_config)
    config, encode = manager.vllm_config, manager.tokenizer.encode
    arguments = vllm.EngineArgs(speculative_config={"method": "maskwright"}, spec_tokens=None)
    config.speculative_config = arguments.create_speculative_config()
    assert config.speculative_config.num_speculative_tokens == 8

    free = vllm.Request(validate(regex="a"))
    free.structured_output_request, free.prompt_token_ids = None, encode("7890123 7890123")
    free.output_token_ids += encode(" 7890")
    requests = {"free": free, "held": admitted(vllm, manager, validate(regex="4567"))}
    scheduler = vllm.Scheduler(vllm_config=config, structured_output_manager=manager)
    scheduler.requests = requests
    proposed = namedtuple("DraftTokenIds", "req_ids draft_token_ids")
    scheduler.update_draft_token_ids(proposed(["free", "gone", "held"], [[], [], []]))
    assert scheduler.drafts == {"free": encode("12"), "held": encode("45")}
