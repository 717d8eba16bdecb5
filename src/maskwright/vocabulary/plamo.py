"""Reads PLaMo's `tokenizer.jsonl`: a unigram model, with one `[piece, score, type]` a line.

Unlike SentencePiece's, its pieces hold spaces as they are.
"""

import json
from collections.abc import Sequence
from typing import Any

from maskwright.vocabulary.table import TokenTable
from maskwright.vocabulary.tokenizer_json import Splitter, piece_bytes


def read_plamo(rows: Sequence[Sequence[Any]]) -> TokenTable:
    """The table of the file's lines, as data. It names no EOS."""
    types = [row[2] if len(row) > 2 else "NORMAL" for row in rows]
    tokens = [
        piece_bytes(row[0], True) if kind == "BYTE" else row[0].encode()
        for row, kind in zip(rows, types, strict=True)
    ]
    special = frozenset(at for at, kind in enumerate(types) if kind in ("CONTROL", "UNKNOWN"))
    model = {
        "type": "Unigram",
        "unk_id": types.index("UNKNOWN") if "UNKNOWN" in types else 0,
        "vocab": [[row[0], float(row[1])] for row in rows],
        "byte_fallback": True,
    }
    return TokenTable(tokens, special, (), Splitter(json.dumps({"model": model})))
