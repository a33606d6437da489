"""The tensors that one rank holds in training, counted from the sizes of a model on meta."""

import math
from collections import Counter
from collections.abc import Iterable
from typing import get_args

import torch
from torch import Tensor, nn

from regard.core.arguments import check_choice, check_count
from regard.errors import RegardError
from regard.layers.attention import Attention
from regard.layers.block import Block
from regard.models.architecture import Architecture
from regard.models.tables import Tables
from regard.report.describe.facts import RankMemory, TrainingPlan
from regard.training.loss import rows_at_once
from regard.training.optimizers import linear_maps
from regard.training.recipe import OptimizerName

_WIDE = 4  # Bytes of a float32, which weights, gradients and the residual sum always are.


def check_plan(plan: TrainingPlan) -> None:
    check_count("show", ranks=plan.ranks, batch_size=plan.batch_size, accumulate=plan.accumulate)
    check_choice("show", ("float32", "bfloat16"), precision=plan.precision)
    check_choice("show", get_args(OptimizerName), optimizer=plan.optimizer)
    check_choice("show", ("cpu", "cuda"), device=plan.device)


def rank_memory(
    architecture: Architecture, vocabulary: int, length: int | None, plan: TrainingPlan
) -> RankMemory:
    """`length` is that of one row of a batch of text."""
    with torch.device("meta"):
        network = architecture.build(vocabulary)
    blocks = [module for module in network.modules() if isinstance(module, Block)]
    if plan.recompute and not blocks:
        raise RegardError(f"{architecture.name} has no blocks to recompute. Leave out --recompute.")
    shards = plan.ranks if plan.shard else 1
    weights = _WIDE * _held(network.parameters(), shards)
    maps = linear_maps(network) if plan.optimizer == "muon" else []
    state = 2 * weights - _WIDE * _held(maps, shards)  # Muon keeps one moment, and AdamW two.
    copies = 2 * weights  # The best weights so far, and the average of the last.
    # Beside the gradients: the optimiser's own work, or a new copy before the old one goes.
    stepping = weights + max(_orthogonalising(maps, shards), weights)

    tokens = activations = None
    passing = _gathered(network, blocks) if shards > 1 else 0
    if length and blocks and isinstance(network, Tables):
        tokens = _tokens(architecture.task, length, plan)
        kept = [tokens * _kept(block, plan) for block in blocks]
        vectors = tokens * _WIDE * network.table.shape[1]  # One for each token.
        activations = vectors + (len(kept) * vectors + max(kept) if plan.recompute else sum(kept))
        passing += _pass(network, blocks, tokens, activations, weights, plan)
    buckets = weights if plan.ranks > 1 and not plan.shard else 0  # In which DDP sends gradients.
    peak = weights + state + copies + buckets + max(passing, stepping)
    return RankMemory(plan, tokens, weights, weights + buckets, state, copies, activations, peak)


def _tokens(task: str, length: int, plan: TrainingPlan) -> int:
    """Of the largest micro-batch. A translator's batch size counts tokens."""
    pieces = plan.ranks * plan.accumulate
    rows = pieces if plan.batch_size is None else plan.batch_size
    if task == "translation" and plan.batch_size is not None:
        rows = max(plan.batch_size // length, 1)
    return math.ceil(rows / pieces) * length


def _held(weights: Iterable[Tensor], shards: int = 1) -> int:
    """Numbers on the rank with the most, where each tensor is cut along its first axis."""
    shapes = (weight.shape or (1,) for weight in weights)
    return sum(math.ceil(rows / shards) * math.prod(rest) for rows, *rest in shapes)


def _product_bytes(plan: TrainingPlan) -> int:
    return _WIDE if plan.precision == "float32" else 2


def _kept(block: Block, plan: TrainingPlan) -> int:
    """The bytes that a block keeps of each token for backward."""
    layers = [layer for layer in (block.attention, block.cross) if layer is not None]
    dim, (opening, activation, closing) = block.attention.dim, block.feed_forward
    assert isinstance(opening, nn.Linear) and isinstance(closing, nn.Linear)
    # ReLU's gradient needs only its output. A gate also keeps its function's.
    hidden = closing.in_features + (0 if isinstance(activation, nn.ReLU) else opening.out_features)
    hidden += opening.out_features - closing.in_features
    masks = plan.device == "cuda" and block.dropout.rate > 0  # A CPU finds its masks again.
    norms = (len(layers) + 1) * dim * (_WIDE + masks)
    attention = sum(_kept_by_attention(layer, plan) for layer in layers)
    return norms + attention + _product_bytes(plan) * (dim + hidden)


def _kept_by_attention(layer: Attention, plan: TrainingPlan) -> int:
    """Its input, and what a fused kernel keeps: q, k, v, the result, and two numbers a row."""
    p, narrow = layer.projections, _product_bytes(plan)
    kernel = _WIDE if plan.device == "cpu" else narrow
    inputs = layer.dim * (_WIDE if narrow == _WIDE else 3 * narrow)  # Each projection casts anew.
    result = p.heads * p.value_dim
    qkv = p.heads * p.query_dim + p.kv_heads * (p.key_dim + p.value_dim)
    # Merging the heads copies the result if it was widened, or if a rotation reordered q.
    merged = narrow * result if kernel != narrow or layer.mechanism.transforms else 0
    return inputs + kernel * (qkv + result) + 2 * _WIDE * p.heads + merged


def _pass(
    network: Tables,
    blocks: list[Block],
    tokens: int,
    activations: int,
    gradients: int,
    plan: TrainingPlan,
) -> int:
    """The most that forward and backward add: at the loss, in the last block, or in the first."""
    narrow, (vocabulary, dim) = _product_bytes(plan), network.readout.shape
    table, vectors = _WIDE * vocabulary * dim, _WIDE * tokens * dim
    casts = [narrow * _held(linear_maps(block)) * (narrow != _WIDE) for block in blocks]
    cast = max(casts) if plan.recompute else sum(casts)
    # Autocast holds its casts until the loss is found, unless sharding lets them go.
    cached = cast if plan.shard and plan.ranks > 1 else sum(casts)
    earlier = gradients if plan.accumulate > 1 else 0

    rows = rows_at_once(vocabulary, plan.device == "cuda")
    logits = vocabulary * (min(tokens, 2 * rows) * narrow + min(tokens, rows) * (_WIDE - narrow))
    scoring = 3 * vectors + table + max(table, logits + (narrow != _WIDE) * table)
    block = max(tokens * _kept(block, plan) for block in blocks)
    widest = max(m.out_features for m in blocks[-1].modules() if isinstance(m, nn.Linear))
    returning = vectors + narrow * tokens * widest  # The gradients of activations.
    return max(
        earlier + activations - block * plan.recompute + cached + scoring,
        earlier + activations + cast + table + returning,
        gradients + block + max(casts) + table + returning,
    )


def _gathered(network: nn.Module, blocks: list[Block]) -> int:
    """Whole weights and gradients: of what lies outside the blocks, and of two blocks at a time."""
    sizes = [_held(block.parameters()) for block in blocks]
    return 2 * _WIDE * (_held(network.parameters()) - sum(sizes) + 2 * max(sizes, default=0))


def _orthogonalising(maps: list[nn.Parameter], shards: int) -> int:
    """Muon stacks the matrices of one shape: three such stacks, and two of their Gram matrices."""
    # When sharded, the rows from all ranks arrive in one more, and are joined in another.
    stacks = 3 if shards == 1 else 5
    shapes = Counter((len(weight), weight[0].numel()) for weight in maps)
    numbers = (
        math.ceil(count / shards) * (stacks * math.prod(shape) + 2 * min(shape) ** 2)
        for shape, count in shapes.items()
    )
    return _WIDE * max(numbers, default=0)
