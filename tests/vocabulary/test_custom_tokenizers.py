"""The tokenizers that come as a model's own code: Kimi's around tiktoken, and PLaMo's."""

import base64
import json
import pickle
from types import SimpleNamespace

import pytest
import tiktoken
from tokenizers import AddedToken

import maskwright as mw

TEXT = 'a café ▁ {"名前": 1}\n'
RANKS = {
    token: at
    for at, token in enumerate([*(bytes([byte]) for byte in range(256)), b" c", b"af", b'{"'])
}
ADDED = {259: ("[EOS]", True), 261: ("<|tool_call_begin|>", False)}
ROWS = [
    ["<|plamo:unk|>", 0.0, "UNKNOWN"],
    ["<|plamo:eos|>", 0.0, "CONTROL"],
    *([f"<0x{byte:02X}>", 0.0, "BYTE"] for byte in range(256)),
    *([piece, -1.0, "NORMAL"] for piece in ("a", " ", " café", "▁", "名前", "\u2028")),
]


def write_config(folder, eos, added):
    decoder = {at: {"content": text, "special": special} for at, (text, special) in added.items()}
    config = {"eos_token": eos, "added_tokens_decoder": decoder}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))


def wrapper(eos, added, **inside):
    decoder = {at: AddedToken(text, special=special) for at, (text, special) in added.items()}
    return SimpleNamespace(eos_token_id=eos, added_tokens_decoder=decoder, **inside)


def check(vocabulary, eos, special, word):
    assert (vocabulary.eos_token_ids, vocabulary.special_token_ids) == ((eos,), special)
    ids = pickle.loads(pickle.dumps(vocabulary)).encode(TEXT)
    assert vocabulary.decode(ids) == TEXT.encode()
    assert vocabulary.tokens.index(word) in ids
    spelling = vocabulary.tokens[eos]
    assert vocabulary.decode(ids := vocabulary.encode(spelling.decode())) == spelling
    assert eos not in ids


@pytest.mark.parametrize("name", ["tiktoken.model", "tokenizer.model"])
def test_a_tiktoken_file_is_read(tmp_path, name):
    lines = (b"%s %d\n" % (base64.b64encode(token), at) for token, at in RANKS.items())
    (tmp_path / name).write_bytes(b"".join(lines))
    write_config(tmp_path, "[EOS]", ADDED)
    check(mw.Vocabulary.from_pretrained(tmp_path), 259, {259, 261}, b" c")


@pytest.mark.parametrize("attribute", ["model", "_tokenizer"])
def test_a_wrapper_around_tiktoken_is_read(attribute):
    special = {text: at for at, (text, _) in ADDED.items()}
    encoding = tiktoken.Encoding(
        "kimi", pat_str=r" ?\S+|\s", mergeable_ranks=RANKS, special_tokens=special
    )
    vocabulary = mw.Vocabulary.from_tokenizer(wrapper(259, ADDED, **{attribute: encoding}))
    check(vocabulary, 259, {259, 261}, b" c")


def test_plamos_file_and_its_tokenizer_agree(tmp_path):
    lines = (json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
    (tmp_path / "tokenizer.jsonl").write_text("".join(lines), encoding="utf-8")
    write_config(tmp_path, "<|plamo:eos|>", {})
    from_file = mw.Vocabulary.from_pretrained(tmp_path)
    from_object = mw.Vocabulary.from_tokenizer(wrapper(1, {}, data=ROWS, aho_corasick=None))
    assert from_file.tokens == from_object.tokens
    for vocabulary in (from_file, from_object):
        check(vocabulary, 1, {0, 1}, "▁".encode())


@pytest.mark.parametrize(
    ("name", "message"), [("tiktoken.model", "not a tiktoken"), ("tokenizer.jsonl", "not a PLaMo")]
)
def test_a_damaged_file_is_named(tmp_path, name, message):
    (tmp_path / name).write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(ValueError, match=message):
        mw.Vocabulary.from_pretrained(tmp_path)
