"""An SGLang plugin for tests: what speculative decoding needs, written in torch for a CPU."""

import torch
from torch.nn.functional import scaled_dot_product_attention


def reconstruct_indices_from_tree_mask(
    mask, lengths, positions, index, child, sibling, size, width
):
    from sglang.srt.speculative.ngram_worker import _derive_tree_links

    depths = mask.view(size, width, width).tril(-1).sum(-1)
    positions.copy_((depths + lengths[:, None]).flatten())
    index.copy_(torch.arange(size * width).view(size, width))
    children, siblings = _derive_tree_links(mask.numpy(), size, width)
    child.copy_(children)
    sibling.copy_(siblings)


def spans(rows, starts, ends):
    return zip(rows.tolist(), starts.tolist(), ends.tolist(), strict=True)


def assign_extend_cache_locs_cpu(rows, table, starts, ends, out, width):
    places = torch.cat([table[row, start:end] for row, start, end in spans(rows, starts, ends)])
    out[: len(places)] = places


def assign_req_to_token_pool_cpu(rows, table, starts, ends, places, width):
    at = 0
    for row, start, end in spans(rows, starts, ends):
        table[row, start:end] = places[at : at + end - start]
        at += end - start


def fill_accept_out_cache_loc_cpu(accept_index, places, out):
    kept = accept_index[accept_index >= 0].long()
    out[: len(kept)] = places[kept]


def verify_tree_greedy_cpu(
    predicts,
    accept_index,
    accept_token_num,
    candidates,
    retrive_index,
    retrive_next_token,
    retrive_next_sibling,
    target_predict,
):
    target = target_predict.flatten()
    for row in range(len(candidates)):
        last = accept_index[row, 0] = int(retrive_index[row, 0])
        count, node = 0, int(retrive_next_token[row, 0])
        while node != -1 and count + 1 < accept_index.shape[1]:
            if candidates[row, node] == target[last]:
                predicts[last] = target[last]
                count += 1
                last = accept_index[row, count] = int(retrive_index[row, node])
                node = int(retrive_next_token[row, node])
            else:
                node = int(retrive_next_sibling[row, node])
        accept_token_num[row] = count
        predicts[last] = target[last]


def register():
    """Gives the native attention backend the attention of a tree of drafts."""
    from sglang.srt.layers.attention.torch_native_backend import TorchNativeAttnBackend as Backend

    if hasattr(Backend, "_tree"):
        return
    prepare, extend = Backend.init_forward_metadata, Backend._run_sdpa_forward_extend

    def note_tree(self, batch):
        prepare(self, batch)
        self._tree = batch.spec_info if batch.forward_mode.is_target_verify() else None

    def attend(self, queries, out, keys, values, table, rows, lengths, *args, **options):
        if self._tree is None:
            return extend(self, queries, out, keys, values, table, rows, lengths, *args, **options)
        width = self._tree.draft_token_num
        trees = self._tree.custom_mask.view(-1, width, width)
        for at, (row, length) in enumerate(zip(rows.tolist(), lengths.tolist(), strict=True)):
            seen, own = table[row, : length + width], slice(at * width, (at + 1) * width)
            mask = torch.cat([torch.ones(width, length, dtype=torch.bool), trees[at]], 1)
            parts = (one.transpose(0, 1)[None] for one in (queries[own], keys[seen], values[seen]))
            out[own] = scaled_dot_product_attention(
                *parts, attn_mask=mask, scale=options["scaling"], enable_gqa=True
            )[0].transpose(0, 1)

    Backend._tree = None
    Backend.init_forward_metadata, Backend._run_sdpa_forward_extend = note_tree, attend
