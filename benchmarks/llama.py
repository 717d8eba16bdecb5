"""The Llama vocabularies, from the tokenizer files in Meta's `llama-models` package."""

import base64
from functools import cache
from importlib.metadata import distribution

import tiktoken

import maskwright as mw

# Llama 4 splits text a little differently, which changes no token's bytes.
SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
SIZES = {"llama3": 128_256, "llama4": 202_048}


@cache
def encoding(name="llama3"):
    """Its `eot_token` is the EOS."""
    path = distribution("llama-models").locate_file(f"llama_models/{name}/tokenizer.model")
    lines = map(bytes.split, path.read_bytes().splitlines())
    ranks = {base64.b64decode(token): int(rank) for token, rank in lines}
    special = {f"<|special_{at}|>": at for at in range(len(ranks) + 1, SIZES[name])}
    special["<|endoftext|>"] = len(ranks)
    return tiktoken.Encoding(name, pat_str=SPLIT, mergeable_ranks=ranks, special_tokens=special)


@cache
def vocabulary(name="llama3"):
    return mw.Vocabulary.from_tiktoken(encoding(name))


def llguidance_tokenizer(name="llama3"):
    from llguidance.tiktoken import lltokenizer_from_encoding

    tokens = encoding(name)
    return lltokenizer_from_encoding(tokens, n_vocab=tokens.n_vocab, eos_token=tokens.eot_token)
