"""What stands in for a model where a test drives a host's classes by hand."""

import random
import re

import numpy as np


def allowed(row):
    """The tokens of one row of a bitmask."""
    return np.flatnonzero(np.unpackbits(np.asarray(row).view(np.uint8), bitorder="little")).tolist()


def sampler(bias, seed=0):
    """Picks one of the allowed tokens that have the highest bias."""
    rng = random.Random(seed)

    def sample(tokens):
        best = max(bias.get(token, 0) for token in tokens)
        return rng.choice([token for token in tokens if bias.get(token, 0) == best])

    return sample


def scripted(script, eos):
    """Writes what it may of `script`, but always tries to end its turn first."""
    left = list(script)

    def sample(tokens):
        while left and left[0] not in tokens:
            left.pop(0)
        return eos if eos in tokens else left.pop(0) if left else tokens[0]

    return sample


def marker_tokenizer(files, *more):
    """Single bytes, and each marker that these source files name. Those with a bar are special."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast

    source = re.sub(r"\{[\w.]*suffix\}", "", "".join(path.read_text() for path in files))
    found = re.findall(r"""["'](<[^<>\s"'{}\\()*]{1,40}>|\[/?[A-Z_]+\])["']""", source)
    markers = sorted({*found, *more})
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    inner = Tokenizer(models.BPE({piece: at for at, piece in enumerate(alphabet)}, []))
    inner.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    inner.decoder = decoders.ByteLevel()
    inner.add_special_tokens([text for text in markers if re.search("[|｜[]|think", text)])
    inner.add_tokens(markers)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=inner, eos_token="<eos of this test>")
    tokenizer.additional_stop_token_ids = None  # SGLang gives its tokenizers this.
    return tokenizer
