"""Runs the chunks of many sequences as one row of tokens, with no padding.

Everything in a transformer but attention treats each token alone, so the model's own code runs
unchanged. Attention goes through transformers' registry to `_Batch.attend`, which writes each
sequence's new keys and values into its cache, in place, and attends within that sequence only.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

from maskwright.engine.draws import Draw, Pick, Picks
from maskwright.engine.models.device_picks import DevicePicks
from maskwright.engine.models.head import Head, LazyPicks
from maskwright.engine.models.interface import BlockCache, Chunk, Logits
from maskwright.engine.models.tensors import as_logits, upload

ATTENTION = "maskwright_packed"
"""The attention implementation that a model must be set to."""

LAZY_DEVICES: tuple[str, ...] = ("cpu",)
"""These compute no more logits than are needed. An accelerator is best given the whole batch."""

_UNSUPPORTED_OPTIONS = ("s_aux", "sinks", "position_bias", "indices", "block_indices")
_SPARE_TOKENS = 64

Block = list[Tensor]
"""By layer, the keys and values of a few consecutive tokens."""


class PackedCache(BlockCache):
    """By layer, a `(1, heads, capacity, key size + value size)` tensor. It grows by a quarter."""

    def __init__(self) -> None:
        self.length = 0
        self._layers: dict[int, Tensor] = {}

    def truncate(self, length: int) -> None:
        """Forget the tokens from `length` on. The next write lands on top of them."""
        self.length = min(self.length, length)

    def block(self, start: int, count: int) -> Block:
        """A copy of some tokens' entries."""
        return [store.narrow(2, start, count).clone() for store in self._layers.values()]

    @torch.inference_mode()
    def load(self, blocks: Sequence[Block]) -> None:
        """Append the entries in the blocks, as if the model had just read their tokens."""
        for layer, parts in enumerate(zip(*blocks, strict=True)):
            self.write(layer, torch.cat(parts, 2))
        self.length += sum(block[0].shape[2] for block in blocks)

    def write(self, layer: int, new: Tensor) -> Tensor:
        """Store entries after the first `length`, and return a view of all of them."""
        end = self.length + new.shape[2]
        store = self._layers.get(layer)
        if store is None or store.shape[2] < end:
            grown = new.new_empty(1, new.shape[1], end + end // 4 + _SPARE_TOKENS, new.shape[3])
            if store is not None:
                grown[:, :, : self.length] = store[:, :, : self.length]
            store = self._layers[layer] = grown
        store.narrow(2, self.length, new.shape[2]).copy_(new)
        return store.narrow(2, 0, end)


class PackedRunner:
    """See `Runner` and `DrawingRunner`. One forward pass serves all the chunks."""

    can_truncate = True

    def __init__(self, model: Any, width: int) -> None:
        self._model = model
        self.head = Head(width)
        self._device = model.device
        config = model.config.get_text_config()
        self._has_window = bool(getattr(config, "sliding_window", None))

    def new_cache(self) -> PackedCache:
        """An empty cache."""
        return PackedCache()

    def run(self, chunks: Sequence[Chunk]) -> Sequence[Logits | Exception]:
        """Add each chunk to its cache. Returns its rows of logits, or the error that it caused."""
        return cast(list[Logits | Exception], self.draw(chunks, [()] * len(chunks)))

    def draw(
        self, chunks: Sequence[Chunk], draws: Sequence[Sequence[Draw]]
    ) -> Sequence[Logits | Picks | Exception]:
        """As `run`, but a chunk that has a draw for each wanted row gets `Picks` for its logits."""
        try:
            return self._forward(chunks, draws) if chunks else []
        except Exception as error:
            if len(chunks) == 1:
                return [error]
        # An error moves no cache's length, so each chunk can now show if it was the cause.
        return [self.draw([chunk], [own])[0] for chunk, own in zip(chunks, draws, strict=True)]

    @torch.inference_mode()
    def _forward(
        self, chunks: Sequence[Chunk], draws: Sequence[Sequence[Draw]]
    ) -> list[Logits | Picks]:
        tokens: list[int] = []
        positions: list[int] = []
        drawn: list[int] = []
        shown: list[int] = []
        for chunk, own in zip(chunks, draws, strict=True):
            tokens += chunk.tokens
            positions += range(chunk.cache.length, chunk.cache.length + len(chunk.tokens))
            (drawn if own else shown).extend(range(len(tokens) - chunk.wanted, len(tokens)))
        inputs = np.array([tokens, positions], np.int32), np.array(drawn + shown or [0], np.int32)
        rows, kept = (part.long() for part in upload(self._device, *inputs))
        states = self._model(
            input_ids=rows[:1],
            position_ids=rows[1:],
            logits_to_keep=kept,
            use_cache=False,
            maskwright_batch=_Batch(chunks, self._has_window),
        ).logits[0]

        picks = self._picks(states[: len(drawn)], [draw for own in draws for draw in own])
        logits = np.empty((0, self.head.width), np.float32)
        if shown:
            logits = as_logits(self.head(states[len(drawn) :]))
        results: list[Logits | Picks] = []
        first_draw = 0
        for chunk, own in zip(chunks, draws, strict=True):
            if not chunk.is_probe:  # What a probe wrote lies past `length`, and is overwritten.
                chunk.cache.length += len(chunk.tokens)
            if own:
                results.append(partial(_shifted, picks, first_draw))
                first_draw += len(own)
            else:
                results.append(logits[: chunk.wanted])
                logits = logits[chunk.wanted :]
        return results

    def _picks(self, states: Tensor, draws: list[Draw]) -> Picks:
        if draws and self._device.type not in LAZY_DEVICES:
            return DevicePicks(self.head(states), draws)
        return LazyPicks(self.head, states, draws)


def _shifted(picks: Picks, first: int, at: int) -> Pick:
    return picks(first + at)


class _Batch:
    """One forward pass's view of the caches. Layers are told apart by the order of their calls."""

    def __init__(self, chunks: Sequence[Chunk], has_window: bool) -> None:
        self._caches: list[PackedCache] = [chunk.cache for chunk in chunks]
        self._counts = [len(chunk.tokens) for chunk in chunks]
        self._has_window = has_window
        self._layer = 0
        self._masks: dict[tuple[int, int, int | None, int], Tensor] = {}

    def attend(self, query: Tensor, key: Tensor, value: Tensor, options: dict[str, Any]) -> Tensor:
        """From `(1, heads, tokens, size)` inputs to a `(1, tokens, heads, size)` output."""
        if any(options.get(name) is not None for name in _UNSUPPORTED_OPTIONS):
            raise NotImplementedError("this model's attention has sinks, a bias or an index")
        if self._has_window and "sliding_window" not in options:
            raise NotImplementedError("this model's sliding window is in its mask only")
        window, scale, cap = map(options.get, ("sliding_window", "scaling", "softcap"))
        _, heads, _, key_size = query.shape
        groups, sizes = key.shape[1], [key_size, value.shape[3]]

        outputs = []
        queries = query.split_with_sizes(self._counts, 2)
        entries = torch.cat((key, value), 3).split_with_sizes(self._counts, 2)
        for cache, own, new in zip(self._caches, queries, entries, strict=True):
            count = new.shape[2]
            seen = cache.write(self._layer, new)
            if window:
                seen = seen[:, :, -(window + count - 1) :]
            keys, values = seen.split_with_sizes(sizes, 3)
            mask = self._mask(count, seen, window, heads // groups) if count > 1 else None
            # The heads that share keys go in as more queries, so that keys are never repeated.
            own = own.reshape(1, groups, -1, key_size)
            if cap is None:
                output = scaled_dot_product_attention(own, keys, values, mask, scale=scale)
            else:
                output = _capped_attention(own, keys, values, mask, scale, cap)
            outputs.append(output.reshape(1, heads, count, -1))
        self._layer += 1
        joined = outputs[0] if len(outputs) == 1 else torch.cat(outputs, 2)
        return joined.transpose(1, 2).contiguous()

    def _mask(self, count: int, seen: Tensor, window: int | None, repeats: int) -> Tensor:
        """What to add to the scores of the last `count` entries, so that none looks ahead."""
        length = seen.shape[2]
        shape = count, length, window, repeats
        if shape not in self._masks:
            barred = seen.new_full((count, length), -torch.inf)
            mask = barred.triu(length - count + 1)
            if window:
                mask += barred.tril(length - count - window)
            self._masks[shape] = mask.repeat(repeats, 1)
        return self._masks[shape]


def _capped_attention(
    query: Tensor,
    keys: Tensor,
    values: Tensor,
    mask: Tensor | None,
    scale: float | None,
    cap: float,
) -> Tensor:
    """Attention whose scores are squashed to within `cap`, which torch's own cannot do."""
    scores = query @ keys.transpose(2, 3) * (scale or query.shape[3] ** -0.5)
    scores = torch.tanh(scores / cap) * cap
    if mask is not None:
        scores = scores + mask
    return scores.softmax(3, dtype=torch.float32).to(values.dtype) @ values


def _attention(
    module: object,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: object,
    **options: Any,
) -> tuple[Tensor, None]:
    if attention_mask is not None:
        raise NotImplementedError("this model makes attention masks of its own")
    return options["maskwright_batch"].attend(query, key, value, options), None


AttentionInterface.register(ATTENTION, _attention)
