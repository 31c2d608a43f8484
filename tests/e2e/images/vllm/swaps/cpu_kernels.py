"""A vLLM plugin. The published wheel is built for GPUs, so this supplies its CPU kernels in plain PyTorch.

A cache has the shape (blocks, heads, tokens in a block, head size).
"""

import itertools

import torch
from torch.nn.functional import scaled_dot_product_attention


def compute_slot_mapping(table, requests, starts, positions):
    rows = torch.arange(requests).repeat_interleave(starts[: requests + 1].diff())
    positions = positions[: len(rows)]
    blocks = table.block_table.gpu[rows, positions // table.block_size].long()
    table.slot_mapping.gpu[: len(rows)] = blocks * table.block_size + positions % table.block_size


def write_cache(key, value, key_cache, value_cache, slots, *_, **__):
    [tokens] = torch.where(slots >= 0)  # Padding has slot -1.
    for new, cache in ((key, key_cache), (value, value_cache)):
        cache[slots[tokens] // cache.shape[2], :, slots[tokens] % cache.shape[2]] = new[tokens]


def read_cache(cache, blocks, length):
    used = blocks[: 1 + (length - 1) // cache.shape[2]].long()
    return cache[used].transpose(0, 1).flatten(1, 2)[:, :length].float()


def attend(*, query, key_cache, value_cache, output, query_start_loc, seq_lens, block_table, scale, **options):
    if options["softcap"] or options["sliding_window"] > 0 or not options["causal"]:
        raise NotImplementedError("Only plain causal attention has a stand-in.")
    spans = itertools.pairwise(query_start_loc.tolist())
    for (start, end), length, blocks in zip(spans, seq_lens.tolist(), block_table, strict=False):
        keys, values = (read_cache(cache, blocks, length) for cache in (key_cache, value_cache))
        visible = torch.ones(end - start, length, dtype=torch.bool).tril(length - (end - start))
        queries = query[start:end].transpose(0, 1).float()
        result = scaled_dot_product_attention(queries, keys, values, visible, scale=scale, enable_gqa=True)
        output[start:end] = result.transpose(0, 1)


def register():
    from vllm import _custom_ops
    from vllm.model_executor.custom_op import CustomOp
    from vllm.model_executor.layers import utils
    from vllm.v1.worker.block_table import BlockTable

    BlockTable.compute_slot_mapping = compute_slot_mapping
    _custom_ops.cpu_attn_reshape_and_cache = write_cache
    _custom_ops.cpu_attention_with_kv_cache = attend
    _custom_ops.cpu_attn_get_scheduler_metadata = lambda **_: None
    torch.ops._C.init_cpu_memory_env = lambda _nodes: None
    torch.ops._C.greedy_argmax = lambda logits: logits.argmax(-1)
    torch.ops._C.fused_gumbel_argmax = lambda logits, _seeds: logits.softmax(-1).multinomial(1).squeeze(1)
    # Every other layer has a PyTorch version of its own.
    CustomOp.dispatch_forward = lambda layer, *_, **__: layer.forward_native
    utils.check_cpu_sgl_kernel = lambda *_: False
