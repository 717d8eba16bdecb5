"""Finds a model's tokenizer and configs, in a folder or on the hub, without transformers."""

import base64
import importlib
import json
import re
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from maskwright.vocabulary import families
from maskwright.vocabulary.plamo import read_plamo
from maskwright.vocabulary.table import TokenTable
from maskwright.vocabulary.tokenizer_json import read_tokenizer_json

_NAMED_TOKENS = ("eos_token", "bos_token", "unk_token", "pad_token")

_TIKTOKEN_LINE = re.compile(rb"[A-Za-z0-9+/]+=* \d+\r?\n")

# A tiktoken file does not say how text is cut into words before it is merged; the model's own code
# does. This is the usual way. It never changes what a mask allows, only how forced text is split.
_TIKTOKEN_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def read(name: str, revision: str | None) -> tuple[TokenTable, int | None]:
    """The model's tokens, and the width of its logits if its config gives that."""
    model = _ModelFiles(name, revision)
    table = _read_tokenizer(model)
    settings = model.json("special_tokens_map.json") | model.json("tokenizer_config.json")
    table = _with_settings(table, settings)

    config = model.json("config.json")
    text_config = config.get("text_config") or {}
    eos_ids = list(table.eos_ids)
    for source in (config, text_config, model.json("generation_config.json")):
        named = source.get("eos_token_id")
        eos_ids += [named] if isinstance(named, int) else named or []
    # Configs carry defaults that were never meant for their tokenizer.
    known = tuple(at for at in eos_ids if 0 <= at < len(table.tokens))
    return replace(table, eos_ids=known), text_config.get("vocab_size") or config.get("vocab_size")


class _ModelFiles:
    def __init__(self, name: str, revision: str | None) -> None:
        self.name = name
        self.revision = revision

    def find(self, filename: str) -> Path | None:
        """Where the file is on this machine, or None if the model has no such file."""
        folder = Path(self.name).expanduser()
        if folder.is_dir():
            return folder / filename if (folder / filename).is_file() else None

        from huggingface_hub import errors, hf_hub_download

        try:
            return Path(hf_hub_download(self.name, filename, revision=self.revision))
        except errors.EntryNotFoundError:  # Offline, that includes a file that is not cached.
            return None
        except (errors.HfHubHTTPError, errors.HFValidationError) as error:
            raise OSError(
                f"{self.name} is neither a folder nor a model that the Hugging Face hub offers "
                "you: check the name, and log in if the model is gated"
            ) from error

    def json(self, filename: str) -> dict[str, Any]:
        path = self.find(filename)
        try:
            return dict(json.loads(path.read_bytes())) if path else {}
        except (ValueError, TypeError) as error:
            raise ValueError(f"{path} is not a JSON object: {error}") from error


def _read_tokenizer(model: _ModelFiles) -> TokenTable:
    if path := model.find("tokenizer.json"):
        try:
            return read_tokenizer_json(path.read_text(encoding="utf-8-sig"))
        except (json.JSONDecodeError, KeyError) as error:
            raise ValueError(f"{path} is not a tokenizer: {error!r}") from error
    if path := model.find("tekken.json"):
        tekken = _reader("mistral_common.tokens.tokenizers.tekken", path)
        return families.read(tekken.Tekkenizer.from_file(path))
    if path := model.find("tokenizer.jsonl"):
        try:
            with path.open(encoding="utf-8-sig") as lines:
                return read_plamo([json.loads(line) for line in lines if line.strip()])
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise ValueError(f"{path} is not a PLaMo tokenizer: {error!r}") from error
    if path := model.find("tiktoken.model"):
        return _read_tiktoken_file(path, model)
    if path := model.find("tokenizer.model"):
        if _TIKTOKEN_LINE.match(path.read_bytes()):
            return _read_tiktoken_file(path, model)
        sentencepiece = _reader("sentencepiece", path)
        try:
            return families.read(sentencepiece.SentencePieceProcessor(model_file=str(path)))
        except RuntimeError as error:
            raise ValueError(f"{path} is neither a SentencePiece nor a tiktoken model") from error
    if path := model.find("vocab.json"):
        return families.read(
            _reader("transformers", path).AutoTokenizer.from_pretrained(
                model.name, revision=model.revision
            )
        )
    raise OSError(
        "found no tokenizer.json, tekken.json, tokenizer.model, tiktoken.model or tokenizer.jsonl "
        f"for {model.name}: check the name and the network"
    )


def _read_tiktoken_file(path: Path, model: _ModelFiles) -> TokenTable:
    """The file has a token in base 64 and its id on each line. Every added token is special."""
    try:
        lines = (line.split() for line in path.read_bytes().splitlines() if line.strip())
        ranks = {base64.b64decode(token, validate=True): int(rank) for token, rank in lines}
    except ValueError as error:
        raise ValueError(f"{path} is not a tiktoken model: {error}") from error
    added = model.json("tokenizer_config.json").get("added_tokens_decoder") or {}
    encoding = _reader("tiktoken", path).Encoding(
        path.name,
        pat_str=_TIKTOKEN_WORDS,
        mergeable_ranks=ranks,
        special_tokens={token["content"]: int(at) for at, token in added.items()},
    )
    return families.read_tiktoken(encoding)


def _reader(module: str, path: Path) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0].replace("_", "-")
        raise ImportError(f"reading {path.name} needs a package: pip install {package}") from error


def _with_settings(table: TokenTable, settings: dict[str, Any]) -> TokenTable:
    """Adds the tokens that only `tokenizer_config.json` lists, and the roles that it gives."""
    added = settings.get("added_tokens_decoder") or {}
    table = table.with_added(
        {int(at): (token["content"], token.get("special", False)) for at, token in added.items()}
    )
    roles = {}
    for role in _NAMED_TOKENS:
        token = settings.get(role)
        spelling = token.get("content") if isinstance(token, dict) else token
        if spelling and spelling.encode() in table.tokens:
            roles[role] = table.tokens.index(spelling.encode())
    eos_ids = (roles["eos_token"], *table.eos_ids) if "eos_token" in roles else table.eos_ids
    return replace(table, special_ids=table.special_ids.union(roles.values()), eos_ids=eos_ids)
