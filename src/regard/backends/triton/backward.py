"""The backward kernels: one for blocks of queries, and then one for blocks of keys.

Each computes the weights again, so no two programs add to one gradient of q, k or v. The first
leaves two things for the second. `notes` has three numbers for each query: the base and the factor
of its weights, and the sum of its weights times their gradients. `extents` has the `extent` of each
of the second kernel's blocks of queries.
"""

import triton
import triton.language as tl

from regard.backends.triton import tiles

_SIZES = ["heads", "group", "queries", "keys", "ahead", "seed", "threshold"]
_SCANNED = tl.constexpr(256)  # The extents that are read at once.


@triton.jit
def _through_weights(s, dweights, base, share, delta, forms, at, query, key, dropout):
    """The weights that were applied, less dropout's scale; and the gradient of the scores."""
    if forms.keep_scale is not None:
        keep = tiles.kept(dropout, at, query, key)
        dweights = tl.where(keep, dweights * forms.keep_scale, 0)
    if forms.shift is None:
        weights = tiles.power(s - base, forms)
        if forms.exact:
            weights *= share
        ds = weights * (dweights - delta)
    else:
        weights = tiles.logistic(s, forms)
        ds = weights * (1 - weights) * dweights
    if forms.keep_scale is not None:
        weights = tl.where(keep, weights, 0)
    return weights, ds


@triton.jit
def _meet_keys(
    sums, mine, k, v, learned, forms, at, kv_head, rows, dropout, start,
    KEYS: tl.constexpr, MASKED: tl.constexpr,
):  # fmt: skip
    dq, ends, dside = sums
    q, dout, base, share, delta = mine
    query, key = rows[0], start + tl.arange(0, KEYS)[None, :]
    keys, s, bend, allowed, readable = tiles.score_keys(
        q, k, forms, at, kv_head, rows, start, KEYS, MASKED
    )
    if MASKED:
        keys = tiles.only_needed(keys, allowed, forms)
        values = tiles.read_block(v, at[0], kv_head, start, readable, KEYS)
    else:
        values = tiles.read_block(v, at[0], kv_head, start, None, KEYS)
    dweights = tiles.product(dout, tl.trans(values), None, forms)
    _, ds = _through_weights(s, dweights, base, share, delta, forms, at, query, key, dropout)
    if MASKED:
        ds = tl.where(allowed, ds, 0)
    if learned.bias is not None:
        inside = (query < at[2]) & (key < at[3])
        tl.atomic_add(tiles.pair_address(learned.bias, at, query, key), ds, inside, "relaxed")
    if forms.by_query is not None:
        corner = rows[1], start, rows[1] + q.shape[0], start + KEYS
        row = _table_row(learned.by_query, at, query)
        ends = tiles.add_to_table(
            ends, row, forms.by_query, ds, forms, at, query, key, corner, query < at[2]
        )
    if forms.of_key is not None:
        dside += tl.sum(ds, 1)
    if forms.cap is not None:
        ds = tl.where(allowed, ds * bend, 0) if MASKED else ds * bend
    return tiles.product(ds, keys, dq, forms), ends, dside


@triton.jit
def _table_row(gradient, at, token):
    """A table that all tokens share has `width` copies, so that few additions collide."""
    return tiles.address(gradient, at[0], at[1], token % gradient.width)


@triton.jit(do_not_specialize=_SIZES)
def of_queries(
    q, k, v, out, stats, dout, dlse, dq, notes, extents, learned, forms, listed,
    heads, group, queries, keys, ahead, seed, threshold,
    QUERIES: tl.constexpr, KEYS: tl.constexpr, NOTED: tl.constexpr,
):  # fmt: skip
    program, blocks = tl.program_id(0), tl.cdiv(queries, QUERIES)
    if forms.aligned:
        keys = keys // 16 * 16
    block = blocks - 1 - program % blocks
    batch, head = (
        (program // blocks // heads).to(tl.int64),
        (program // blocks % heads).to(tl.int64),
    )
    at, top = (batch, head, queries, keys), block * QUERIES
    query = top + tl.arange(0, QUERIES)[:, None]
    inside = query < queries

    asking = tiles.read_block(q, batch, head, top, inside, QUERIES)
    douts = tiles.read_block(dout, batch, head, top, inside, QUERIES)
    outs = tiles.read_block(out, batch, head, top, inside, QUERIES)
    delta = tl.sum(douts.to(tl.float32) * outs.to(tl.float32), 1, keep_dims=True)
    if dlse is not None:
        delta -= tiles.read(dlse, at, query, queries)
    base, share = tiles.read(stats, at, query, queries), tiles.read(stats, at, query, queries, 1)
    if not forms.exact:
        base = base * forms.unit - tl.log2(share)
    note = tiles.address(notes, batch, head, query)
    tl.store(note, base)
    tl.store(note + notes.column, share)
    tl.store(note + 2 * notes.column, delta)
    if head == 0:
        small = block * (QUERIES // NOTED) + tl.arange(0, QUERIES // NOTED)
        member = small[:, None] * NOTED + tl.arange(0, NOTED)[None, :]
        low, high = tiles.reach(forms, at, member, ahead)
        noted = tiles.extent(low, high, member >= 0, 1)  # The last block may be only partly real.
        for n in tl.static_range(4):
            tl.store(tiles.address(extents, batch, 0, small) + n, noted[n])

    first, last = tiles.reach(forms, at, query, ahead)
    bounds = tiles.without_padding(tiles.extent(first, last, inside, None), forms, at)
    way = tiles.tour(bounds, listed, forms, at, block, KEYS)
    rows, dropout = (query, top, first, last, bounds), (seed, threshold, heads)
    mine, kv_head = (asking, douts, base, share, delta), head // group
    zeros = tl.zeros((QUERIES,), tl.float32)
    sums = tl.zeros((QUERIES, q.padded), tl.float32), (zeros, zeros), zeros
    if not forms.always_masked:
        for n in range(way[0]):
            start = tiles.stop(way, n, listed, at, KEYS, False)
            sums = _meet_keys(
                sums, mine, k, v, learned, forms, at, kv_head, rows, dropout, start, KEYS, False
            )
    for n in range(way[0], way[1]):
        start = tiles.stop(way, n, listed, at, KEYS, True)
        sums = _meet_keys(
            sums, mine, k, v, learned, forms, at, kv_head, rows, dropout, start, KEYS, True
        )

    tiles.write_vectors(dq, tiles.address(dq, batch, head, query), sums[0] * forms.scale, inside)
    if forms.by_query is not None:
        tiles.close_table(sums[1], _table_row(learned.by_query, at, query), forms.by_query, inside)
    if forms.of_key is not None:
        tl.store(tiles.address(learned.of_query, batch, head, query), sums[2][:, None], inside)


@triton.jit
def _meet_queries(
    sums, mine, q, dout, notes, learned, forms, at, ahead, dropout, start,
    QUERIES: tl.constexpr, MASKED: tl.constexpr,
):  # fmt: skip
    """The tile is [key, query]."""
    dk, dv, ends, dside = sums
    keys, values, key, left, real = mine
    query = start + tl.arange(0, QUERIES)
    note = tiles.address(notes, at[0], at[1], start) + tl.arange(0, QUERIES)
    base, share = tl.load(note), tl.load(note + notes.column)
    delta = tl.load(note + 2 * notes.column)
    if MASKED:  # A query with no key may be NaN.
        wanted = (query < at[2]) & (query + ahead >= 0)
        if forms.key_mask is not None or forms.always_masked:
            wanted &= share != 0
        asking = tiles.read_block(q, at[0], at[1], start, wanted[:, None], QUERIES)
        douts = tiles.read_block(dout, at[0], at[1], start, wanted[:, None], QUERIES)
    else:
        asking = tiles.read_block(q, at[0], at[1], start, None, QUERIES)
        douts = tiles.read_block(dout, at[0], at[1], start, None, QUERIES)
    corner, query = (start, left, start + QUERIES, left + keys.shape[0]), query[None, :]
    s = tiles.product(keys, tl.trans(asking), None, forms)
    s, bend = tiles.scores(s, forms, at, query, key, corner)
    if MASKED:
        first, last = tiles.reach(forms, at, query, ahead)
        allowed = real & (key >= first) & (key < last)
        s, allowed = tiles.masked(s, allowed, forms, at, query, key, corner)
    dweights = tiles.product(values, tl.trans(douts), None, forms)
    weights, ds = _through_weights(
        s, dweights, base[None, :], share[None, :], delta[None, :], forms, at, query, key, dropout
    )
    if MASKED:
        weights, ds = tl.where(allowed, weights, 0), tl.where(allowed, ds, 0)
    dv = tiles.product(weights, douts, dv, forms)
    if forms.by_key is not None:
        row = _table_row(learned.by_key, at, key)
        ends = tiles.add_to_table(ends, row, forms.by_key, ds, forms, at, query, key, corner, real)
    if forms.of_key is not None:
        dside -= tl.sum(ds, 1)
    if forms.cap is not None:
        ds = tl.where(allowed, ds * bend, 0) if MASKED else ds * bend
    return tiles.product(ds, asking, dk, forms), dv, ends, dside


@triton.jit
def _seeing(extents, at, left, real, QUERIES: tl.constexpr):
    """As `extent`, for a block of keys: the queries that see some of them, and that see all."""
    right, blocks, step = left + real.shape[0], tl.cdiv(at[2], QUERIES), tl.arange(0, _SCANNED)
    none, everyone = step * 0, step * 0 + tiles.FAR
    first, last, whole_first, whole_last, wholes = everyone, none, everyone, none, none
    for start in range(0, blocks, _SCANNED):
        block, of_batch = start + step, (at[0], 0)
        some = tiles.read(extents, of_batch, block, blocks) < right
        some &= tiles.read(extents, of_batch, block, blocks, 1) > left
        whole = tiles.read(extents, of_batch, block, blocks, 2) <= left
        whole &= tiles.read(extents, of_batch, block, blocks, 3) >= right
        first = tl.minimum(first, tl.where(some, block * QUERIES, tiles.FAR))
        last = tl.where(some, (block + 1) * QUERIES, last)
        whole_first = tl.minimum(whole_first, tl.where(whole, block * QUERIES, tiles.FAR))
        whole_last = tl.where(whole, (block + 1) * QUERIES, whole_last)
        wholes += whole.to(tl.int32) * QUERIES
    inner, outer, count = tl.min(whole_first), tl.max(whole_last), tl.sum(real.to(tl.int32))
    unbroken = (tl.sum(wholes) == outer - inner) & (count == real.shape[0])
    return tl.min(first), tl.where(count > 0, tl.max(last), 0), inner, tl.where(unbroken, outer, 0)


@triton.jit(do_not_specialize=_SIZES)
def of_keys(
    q, k, v, dout, dk, dv, notes, extents, learned, forms, listed,
    heads, group, queries, keys, ahead, seed, threshold, QUERIES: tl.constexpr, KEYS: tl.constexpr,
):  # fmt: skip
    program, blocks, kv_heads = tl.program_id(0), tl.cdiv(keys, KEYS), heads // group
    if forms.aligned:
        keys = keys // 16 * 16
    block, batch = program % blocks, (program // blocks // kv_heads).to(tl.int64)
    kv_head, left = (program // blocks % kv_heads).to(tl.int64), block * KEYS
    key = left + tl.arange(0, KEYS)[:, None]
    inside, real = key < keys, tiles.is_real(forms, (batch, 0, queries, keys), key)
    bounds = _seeing(extents, (batch, 0, queries, keys), left, real, QUERIES)

    own_keys = tiles.read_block(k, batch, kv_head, left, real, KEYS)
    mine = own_keys, tiles.read_block(v, batch, kv_head, left, real, KEYS), key, left, real
    dkeys, dvalues = tl.zeros((KEYS, k.padded), tl.float32), tl.zeros((KEYS, v.padded), tl.float32)
    zeros, dropout = tl.zeros((KEYS,), tl.float32), (seed, threshold, heads)
    for member in range(group if forms.grouped else 1):
        at = batch, kv_head * group + member, queries, keys
        way = tiles.tour(bounds, listed, forms, at, block, QUERIES)
        sums = dkeys, dvalues, (zeros, zeros), zeros
        if not forms.always_masked:
            for n in range(way[0]):
                start = tiles.stop(way, n, listed, at, QUERIES, False)
                sums = _meet_queries(
                    sums, mine, q, dout, notes, learned, forms, at, ahead, dropout, start,
                    QUERIES, False,
                )  # fmt: skip
        for n in range(way[0], way[1]):
            start = tiles.stop(way, n, listed, at, QUERIES, True)
            sums = _meet_queries(
                sums, mine, q, dout, notes, learned, forms, at, ahead, dropout, start, QUERIES, True
            )
        dkeys, dvalues = sums[0], sums[1]
        if forms.by_key is not None:
            tiles.close_table(sums[2], _table_row(learned.by_key, at, key), forms.by_key, inside)
        if forms.of_key is not None:
            tl.store(tiles.address(learned.of_key, batch, at[1], key), sums[3][:, None], inside)

    if forms.keep_scale is not None:
        dvalues *= forms.keep_scale
    tiles.write_vectors(dk, tiles.address(dk, batch, kv_head, key), dkeys * forms.scale, inside)
    tiles.write_vectors(dv, tiles.address(dv, batch, kv_head, key), dvalues, inside)
