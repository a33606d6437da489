"""The forward kernel: a block of queries meets its tiles of keys, with a running softmax."""

import triton
import triton.language as tl

from regard.backends.triton import tiles


@triton.jit
def _meet(
    sums, q, k, v, forms, at, kv_head, rows, dropout, start,
    KEYS: tl.constexpr, MASKED: tl.constexpr,
):  # fmt: skip
    context, peak, total = sums
    _, s, _, allowed, readable = tiles.score_keys(
        q, k, forms, at, kv_head, rows, start, KEYS, MASKED
    )
    if forms.shift is None:
        new_peak = tl.maximum(peak, tl.max(s, 1))
        base = tl.where(new_peak == tiles.LOWEST, 0, new_peak)  # No key yet.
        weights, shrink = tiles.power(s - base[:, None], forms), tiles.power(peak - base, forms)
        context *= shrink[:, None]
        peak, total = new_peak, total * shrink + tl.sum(weights, 1)
    else:
        weights = tiles.logistic(s, forms)
        total = tl.maximum(total, tl.max(tl.where(s == tiles.LOWEST, 0.0, 1.0), 1))
    if forms.keep_scale is not None:
        key = start + tl.arange(0, KEYS)[None, :]
        weights = tl.where(tiles.kept(dropout, at, rows[0], key), weights, 0)
    if MASKED:
        values = tiles.read_block(v, at[0], kv_head, start, readable, KEYS)
        values = tiles.only_needed(values, allowed, forms)
    else:
        values = tiles.read_block(v, at[0], kv_head, start, None, KEYS)
    return tiles.product(weights, values, context, forms), peak, total


@triton.jit(
    do_not_specialize=["heads", "group", "queries", "keys", "ahead", "seed", "threshold", "piece"]
)
def attend(
    q, k, v, out, stats, forms, listed, heads, group, queries, keys, ahead, seed, threshold, piece,
    QUERIES: tl.constexpr, KEYS: tl.constexpr, STEP: tl.constexpr,
):  # fmt: skip
    """With STEP there is one query, and a block's rows are the heads of one group.

    The grid's second axis cuts the keys into pieces of `piece`, each with rows of its own in `out`.
    """
    program, row = tl.program_id(0), tl.arange(0, QUERIES)[:, None]
    if forms.aligned:
        keys = keys // 16 * 16
    if STEP:
        block = program * 0
        batch, kv_head = program // (heads // group), program % (heads // group)
        head = (kv_head * group + tl.minimum(row, group - 1)).to(tl.int64)
        query = tl.where(row < group, 0, 1)
    else:  # Under a causal mask the last blocks take longest, so they start first.
        blocks = tl.cdiv(queries, QUERIES)
        block = blocks - 1 - program % blocks
        batch, head = program // blocks // heads, (program // blocks % heads).to(tl.int64)
        kv_head, query = head // group, block * QUERIES + row
    batch, kv_head = batch.to(tl.int64), kv_head.to(tl.int64)
    at, inside = (batch, head, queries, keys), query < queries

    first, last = tiles.reach(forms, at, query, ahead)
    if STEP:
        first = tl.maximum(first, tl.program_id(1) * piece)
        last = tl.minimum(last, (tl.program_id(1) + 1) * piece)
    bounds = tiles.without_padding(tiles.extent(first, last, inside, None), forms, at)
    way = tiles.tour(bounds, listed, forms, at, block, KEYS)
    rows, dropout = (query, block * QUERIES, first, last, bounds), (seed, threshold, heads)

    asking = tiles.read_vectors(q, tiles.address(q, batch, head, query), inside)
    total = tl.zeros((QUERIES,), tl.float32)
    sums = tl.zeros((QUERIES, v.padded), tl.float32), total + tiles.LOWEST, total
    if not forms.always_masked:
        for n in range(way[0]):
            start = tiles.stop(way, n, listed, at, KEYS, False)
            sums = _meet(sums, asking, k, v, forms, at, kv_head, rows, dropout, start, KEYS, False)
    for n in range(way[0], way[1]):
        start = tiles.stop(way, n, listed, at, KEYS, True)
        sums = _meet(sums, asking, k, v, forms, at, kv_head, rows, dropout, start, KEYS, True)

    context, peak, total = sums
    share = tl.where(total == 0, 0, 1 / total)[:, None]
    context *= share
    if forms.keep_scale is not None:
        context *= forms.keep_scale
    place = query + tl.program_id(1)
    tiles.write_vectors(out, tiles.address(out, batch, head, place), context, inside)
    peak = tl.where(peak == tiles.LOWEST, 0, peak / forms.unit)[:, None]
    tl.store(tiles.address(stats, batch, head, place), peak, inside)
    tl.store(tiles.address(stats, batch, head, place) + 1, share, inside)


@triton.jit(do_not_specialize=["heads", "pieces"])
def merge(outs, all_stats, out, stats, heads, pieces, PIECES: tl.constexpr):
    """One softmax from those over the pieces of a step's keys."""
    program, piece = tl.program_id(0).to(tl.int64), tl.arange(0, PIECES)[:, None]
    at, only = (program // heads, program % heads), tl.zeros((1, 1), tl.int32)
    peaks = tiles.read(all_stats, at, piece, pieces)
    shares = tiles.read(all_stats, at, piece, pieces, 1)
    peak = tl.max(tl.where(shares == 0, tiles.LOWEST, peaks))
    totals = tl.where(shares == 0, 0, tl.exp(peaks - peak) / shares)
    total = tl.sum(totals)
    share = tl.where(total == 0, 0, 1 / total)
    contexts = tiles.read_vectors(outs, tiles.address(outs, at[0], at[1], piece), piece < pieces)
    context = tl.sum(contexts * totals, 0, keep_dims=True) * share
    tiles.write_vectors(out, tiles.address(out, at[0], at[1], only), context, only == 0)
    tl.store(tiles.address(stats, at[0], at[1], only), tl.where(total == 0, 0, peak))
    tl.store(tiles.address(stats, at[0], at[1], only) + 1, share)
