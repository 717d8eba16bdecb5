"""Real tokenizers of every family, each held to its own library."""

import json
import shutil
from importlib.metadata import distribution

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from mistral_common.tokens.tokenizers.mistral import MistralTokenizer
from sentencepiece import SentencePieceProcessor
from tokenizers import AddedToken, Tokenizer, decoders, models, normalizers, pre_tokenizers
from transformers import AutoTokenizer, LlamaTokenizer

import maskwright as mw

MISTRAL = distribution("mistral-common").locate_file("mistral_common/data")
SENTENCEPIECE = MISTRAL / "mistral_instruct_tokenizer_240323.model.v3"
GPT2 = "openai-community/gpt2"
TEXT = 'Naïve café: {"名前": [1.50, "🦙"]}\n\tdone'


@pytest.fixture(scope="module")
def smol(smol_vocabulary, smol_tokenizer):
    return smol_vocabulary, smol_tokenizer.encode(TEXT), TEXT


@pytest.fixture(scope="module")
def gpt2():
    ids = AutoTokenizer.from_pretrained(GPT2).encode(TEXT)
    return mw.Vocabulary.from_pretrained(GPT2), ids, TEXT


@pytest.fixture(scope="module")
def llama3(llama3_vocabulary, llama3_encoding):
    return llama3_vocabulary, llama3_encoding.encode(TEXT), TEXT


@pytest.fixture(scope="module")
def sentencepiece_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sentencepiece")
    shutil.copy(SENTENCEPIECE, folder / "tokenizer.model")
    return folder


@pytest.fixture(scope="module")
def sentencepiece(sentencepiece_folder):
    ids = SentencePieceProcessor(model_file=str(SENTENCEPIECE)).encode(TEXT)
    return mw.Vocabulary.from_pretrained(sentencepiece_folder), ids, " " + TEXT


@pytest.fixture(scope="module")
def converted(sentencepiece_folder):
    tokenizer = LlamaTokenizer.from_pretrained(sentencepiece_folder)
    ids = tokenizer.encode(TEXT, add_special_tokens=False)
    return mw.Vocabulary.from_tokenizer(tokenizer), ids, " " + TEXT


@pytest.fixture(scope="module")
def tekken():
    tokenizer = MistralTokenizer.from_file(str(MISTRAL / "tekken_240911.json"))
    ids = tokenizer.instruct_tokenizer.tokenizer.encode(TEXT, bos=False, eos=False)
    return mw.Vocabulary.from_tokenizer(tokenizer), ids, TEXT


@pytest.fixture(
    scope="module", params=["smol", "gpt2", "llama3", "sentencepiece", "converted", "tekken"]
)
def family(request):
    """A vocabulary, its own library's ids for `TEXT`, and the text that those ids spell."""
    return request.getfixturevalue(request.param)


def test_tokens_have_their_true_bytes_and_text_splits_as_the_tokenizer_splits_it(family):
    vocabulary, ids, text = family
    assert vocabulary.decode(ids) == text.encode()
    assert vocabulary.encode(text) == ids


@settings(max_examples=30)
@given(st.text())
@example("word")
@example("  two  spaces ")
@example("a ▁ b▁")
@example("<s></s><unk><0x41>[INST]<|endoftext|><|im_end|><|eot_id|>")
def test_encoding_spells_the_text_with_ordinary_tokens(family, text):
    vocabulary = family[0]
    try:
        ids = vocabulary.encode(text)
    except ValueError:
        spellable = {token[0] for token in vocabulary.tokens[:1300] if len(token) == 1}
        assert not spellable.issuperset(text.encode())
    else:
        assert vocabulary.special_token_ids.isdisjoint(ids)
        assert vocabulary.decode(ids) == text.encode()


def test_a_character_that_no_token_spells_is_an_error(smol_vocabulary):
    with pytest.raises(ValueError, match=r"U\+0004"):
        smol_vocabulary.encode("end of \x04 text")


@pytest.mark.parametrize(
    ("name", "size", "eos", "special"),
    [
        ("smol", 49_152, b"<|im_end|>", 17),
        ("gpt2", 50_257, b"<|endoftext|>", 1),
        ("llama3", 128_256, b"<|end_of_text|><|eot_id|>", 256),
        ("sentencepiece", 32_768, b"</s>", 751),
        ("tekken", 131_072, b"</s>", 1000),
    ],
)
def test_size_eos_and_special_tokens(request, name, size, eos, special):
    vocabulary = request.getfixturevalue(name)[0]
    assert vocabulary.size == size
    assert vocabulary.decode(vocabulary.eos_token_ids) == eos
    assert len(vocabulary.special_token_ids) == special


def test_both_forms_of_a_sentencepiece_model_agree(sentencepiece, converted):
    assert converted[0].tokens == sentencepiece[0].tokens
    assert converted[0].special_token_ids >= sentencepiece[0].special_token_ids


def test_a_tokenizer_object_gives_what_its_files_give(smol_tokenizer, smol_vocabulary):
    vocabulary = mw.Vocabulary.from_tokenizer(smol_tokenizer, size=49_280)
    assert vocabulary.tokens == smol_vocabulary.tokens
    assert vocabulary.special_token_ids == smol_vocabulary.special_token_ids
    assert (vocabulary.size, vocabulary.eos_token_ids) == (49_280, (2,))


def small_byte_level():
    vocab = {piece: at for at, piece in enumerate(["a", "Ġ", "Ġa", "Ã", "©"])}
    tokenizer = Tokenizer(models.BPE(vocab, [("Ġ", "a")]))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=True)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(["<eos>", "<turn>", "<tool>"])
    tokenizer.add_tokens([AddedToken("<é>", lstrip=True)])
    tokenizer.enable_truncation(2)
    return tokenizer


def test_an_ordinary_added_token_is_text():
    vocabulary = mw.Vocabulary.from_tokenizer(small_byte_level(), eos_token_ids=[5])
    assert vocabulary.special_token_ids == {5, 6, 7}
    assert vocabulary.tokens[8] == "<é>".encode()
    assert vocabulary.encode("a a <é>é") == [0, 2, 1, 8, 3, 4]


def test_tokens_that_the_model_cannot_produce_are_cut():
    vocabulary = mw.Vocabulary.from_tokenizer(small_byte_level(), size=7, eos_token_ids=[5])
    assert len(vocabulary.tokens) == vocabulary.size == 7
    assert max(vocabulary.encode("aé")) < 7
    with pytest.raises(ValueError, match="spells '<'"):
        vocabulary.encode("a<é>")


def test_a_prefix_that_the_normalizer_adds_is_left_out():
    pieces = ["<unk>", "</s>", "▁", "a", "▁a", "<0x0A>"]
    tokenizer = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], 0, True))
    tokenizer.normalizer = normalizers.Sequence(
        [normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")]
    )
    tokenizer.decoder = decoders.Sequence([decoders.Replace("▁", " "), decoders.ByteFallback()])
    vocabulary = mw.Vocabulary.from_tokenizer(tokenizer, eos_token_ids=[1])
    assert vocabulary.tokens[2:] == (b" ", b"a", b" a", b"\n")
    assert vocabulary.special_token_ids == {0, 1}
    assert vocabulary.encode("a a\n") == [3, 4, 5]


def test_a_folder_joins_every_eos_and_takes_the_models_size(tmp_path):
    small_byte_level().save(str(tmp_path / "tokenizer.json"))
    files = {
        "tokenizer_config.json": {
            "eos_token": {"content": "<eos>"},
            "added_tokens_decoder": {"10": {"content": "<late>", "special": True}},
        },
        "config.json": {"text_config": {"eos_token_id": 6, "vocab_size": 64}},
        "generation_config.json": {"eos_token_id": [6, 7, 50_256]},
    }
    for name, content in files.items():
        (tmp_path / name).write_text(json.dumps(content))
    vocabulary = mw.Vocabulary.from_pretrained(tmp_path)
    assert (vocabulary.size, vocabulary.eos_token_ids) == (64, (5, 6, 7))
    assert vocabulary.tokens[9:] == (b"", b"<late>")
    assert 10 in vocabulary.special_token_ids


def test_a_tokenizer_without_fixed_bytes_is_refused():
    tokenizer = Tokenizer(models.WordPiece({"a": 0, "##a": 1, "[UNK]": 2}))
    tokenizer.decoder = decoders.WordPiece()
    with pytest.raises(ValueError, match="WordPiece tokenizer have no fixed bytes"):
        mw.Vocabulary.from_tokenizer(tokenizer, eos_token_ids=[2])


def test_what_is_no_tokenizer_is_refused(tmp_path):
    with pytest.raises(TypeError, match="tokens of a str"):
        mw.Vocabulary.from_tokenizer(GPT2)
    with pytest.raises(OSError, match=r"found no tokenizer\.json"):
        mw.Vocabulary.from_pretrained(tmp_path)
    with pytest.raises(OSError, match="neither a folder nor a model"):
        mw.Vocabulary.from_pretrained(tmp_path / "missing")
    (tmp_path / "tokenizer.json").write_text("{")
    with pytest.raises(ValueError, match="is not a tokenizer"):
        mw.Vocabulary.from_pretrained(tmp_path)
