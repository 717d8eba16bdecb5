"""The tokens that a family's own encoder gives for a call are allowed, and parse back into it."""

import json

import pytest

import maskwright as mw
from maskwright.tools import Reply, Tool, ToolCall, Toolset

NOTE = Tool(
    "note", {"properties": {"text": {"type": "string"}, "rank": {"type": ["number", "null"]}}}
)
TOOLS = [NOTE, Tool("note_all")]
CALLS = (ToolCall("note", '{"text": "a \\"b\\"\\n", "rank": 1.5}'), ToolCall("note_all", "{}"))
MISTRAL_IDS = ["null", "aB3dE6gH9"]  # The first is mistral-common's word for no id.


def check(vocabulary, format, tokens, calls):
    compiler = mw.Compiler(vocabulary, "native")
    text = vocabulary.decode(tokens[:-1]).decode()
    for options in ({}, {"choice": "required"}, {"answer": mw.JsonObject()}):
        toolset = Toolset(TOOLS, format, vocabulary=vocabulary, **options)
        assert compiler.compile(toolset.constraint).matcher().validate(tokens) == len(tokens)
        assert toolset.parse(text) == Reply("", calls)
        parser = toolset.parser()
        assert sum(map(parser.feed, text), Reply()) + parser.finish() == Reply("", calls)


def mistral_tokens(encoder, call_id):
    from mistral_common.protocol.instruct import messages, tool_calls

    functions = [tool_calls.FunctionCall(name=c.name, arguments=c.arguments) for c in CALLS]
    calls = [tool_calls.ToolCall(id=call_id, function=function) for function in functions]
    return encoder.encode_assistant_message(messages.AssistantMessage(tool_calls=calls), False)


def mistral_encoder(file):
    from mistral_common.tokens.tokenizers.mistral import MistralTokenizer

    return MistralTokenizer.from_file(MistralTokenizer._data_path() / file).instruct_tokenizer


@pytest.mark.parametrize(
    "file",
    [
        "mistral_instruct_tokenizer_240216.model.v2",
        "mistral_instruct_tokenizer_240323.model.v3",
        "mistral_instruct_tokenizer_241114.model.v7",
        "tekken_240911.json",
    ],
)
def test_mistrals_list_of_calls(file):
    encoder = mistral_encoder(file)
    vocabulary = mw.Vocabulary.from_tokenizer(encoder)
    for call_id in MISTRAL_IDS:
        check(vocabulary, "mistral", mistral_tokens(encoder, call_id), CALLS)


def test_mistrals_calls_from_version_11_on():
    """The package has these encoders, but no vocabulary for them: Tekken's gets the new tokens."""
    from mistral_common.tokens.tokenizers.instruct import InstructTokenizerV11

    tekken = mistral_encoder("tekken_240911.json").tokenizer
    old = mw.Vocabulary.from_tokenizer(tekken)
    tokens = list(old.tokens)
    for at, spelling in ((32, "[ARGS]"), (33, "[CALL_ID]")):
        tokens[at] = spelling.encode()
        tekken._special_tokens_reverse_vocab[spelling] = at
    vocabulary = mw.Vocabulary(
        tokens, eos_token_ids=old.eos_token_ids, special_token_ids=old.special_token_ids
    )
    for call_id in MISTRAL_IDS:
        check(vocabulary, "mistral", mistral_tokens(InstructTokenizerV11(tekken), call_id), CALLS)


@pytest.mark.parametrize("opening", [[], [128_010]], ids=["plain", "python_tag"])
@pytest.mark.parametrize("call", CALLS)
def test_metas_calls(llama3_vocabulary, opening, call):
    from llama_models import datatypes
    from llama_models.llama3.tool_utils import ToolUtils

    theirs = datatypes.ToolCall(
        call_id="", tool_name=call.name, arguments=json.loads(call.arguments)
    )
    text = ToolUtils.encode_tool_call(theirs, datatypes.ToolPromptFormat.json)
    tokens = [*opening, *llama3_vocabulary.encode(text), 128_009]
    check(llama3_vocabulary, "llama3_json", tokens, (call,))
