"""What the forward and backward kernels share: the forms on one tile, and which tiles to visit.

`query` and `key` are indices with two axes, one of them of size 1, so that the same code serves a
tile of [query, key] and its transpose. `at` is (batch, head, queries, keys). The tuples `forms`,
`view` and `listed` are described in arguments.py. A form that is None compiles to nothing.
"""

import triton
import triton.language as tl

LOG2_E = tl.constexpr(1.4426950408889634)
LOWEST = tl.constexpr(float("-inf"))
FAR = tl.constexpr(2**30)  # Beyond any index.
_SCANNED = tl.constexpr(1024)  # The padding flags that are read at once.


@triton.jit
def address(view, batch, head, row):
    return view.pointer + batch * view.batch + head * view.head + row.to(tl.int64) * view.row


@triton.jit
def read(view, at, row, rows, column=0):
    """One number for each token."""
    return tl.load(address(view, at[0], at[1], row) + column * view.column, row < rows, 0)


@triton.jit
def read_vectors(view, rows, wanted):
    """[token, channel], from the address of each token. Zeros where not `wanted`, if given."""
    channel = tl.arange(0, view.padded)[None, :]
    if wanted is None:
        if view.width == view.padded:
            x = tl.load(rows + channel)
        else:
            x = tl.load(rows + channel, channel < view.width, 0)
    elif view.width == view.padded:
        x = tl.load(rows + channel, wanted, 0)
    else:
        x = tl.load(rows + channel, wanted & (channel < view.width), 0)
    return x


@triton.jit
def read_block(view, batch, head, start, wanted, TOKENS: tl.constexpr):
    rows = address(view, batch, head, start) + tl.arange(0, TOKENS)[:, None] * view.row
    return read_vectors(view, rows, wanted)


@triton.jit
def write_vectors(view, rows, x, wanted):
    channel = tl.arange(0, view.padded)[None, :]
    tl.store(rows + channel, x.to(view.pointer.dtype.element_ty), wanted & (channel < view.width))


@triton.jit
def product(a, b, total, forms):
    return tl.dot(a.to(b.dtype), b, total, input_precision=forms.precision)


@triton.jit
def power(x, forms):
    """exp of a score. Unless the call is `exact`, scores are held as multiples of log 2."""
    return tl.exp2(x * (LOG2_E / forms.unit))


@triton.jit
def logistic(x, forms):
    return 1 / (1 + power(-x - forms.shift * forms.unit, forms))


@triton.jit
def _tanh(x):
    """The series is for a wide cap, which would magnify the rounding of the subtraction."""
    return tl.where(tl.abs(x) < 0.05, x - x * x * x / 3, 1 - 2 / (1 + tl.exp2(2 * LOG2_E * x)))


@triton.jit
def _positions(forms, at, query, key, corner):
    """Relative to the first query's, so that they are exact in 32 bits."""
    if forms.key_positions is None:
        of_query, of_key = query - corner[0], key - (corner[0] + at[3] - at[2])
    else:
        base = read(forms.query_positions, (at[0], 0), corner[0], at[2])
        of_query = read(forms.query_positions, (at[0], 0), query, at[2]) - base
        of_key = read(forms.key_positions, (at[0], 0), key, at[3]) - base
        of_query = tl.minimum(tl.maximum(of_query, 1 - FAR), FAR).to(tl.int32)
        of_key = tl.minimum(tl.maximum(of_key, 1 - FAR), FAR).to(tl.int32)
    return of_query, of_key


@triton.jit
def _beyond(table, forms, at, corner):
    """Whether all the tile's offsets are known to be clipped to the first column, and the last.

    `corner` is the tile's first query and key, and the ends of both.
    """
    radius, later = table.width // 2, at[3] - at[2]
    counted: tl.constexpr = forms.key_positions is None
    before = corner[3] - 1 - later - corner[0] <= -radius
    after = corner[1] - later - (corner[2] - 1) >= radius
    return before & counted, after & counted


@triton.jit
def _looked_up(s, table, token, tokens, forms, at, query, key, corner):
    radius, row = table.width // 2, address(table, at[0], at[1], token)
    before, after = _beyond(table, forms, at, corner)
    if before | after:
        s += tl.load(row + tl.where(before, 0, 2 * radius), token < tokens, 0) * forms.unit
    else:
        of_query, of_key = _positions(forms, at, query, key, corner)
        column = tl.minimum(tl.maximum(of_key - of_query + radius, 0), 2 * radius)
        s += tl.load(row + column, token < tokens, 0) * forms.unit
    return s


@triton.jit
def add_to_table(ends, row, table, ds, forms, at, query, key, corner, inside):
    """Adds the gradient of a tile, whose first axis is the table's tokens, to their `row`.

    The first and last columns get most of it, and are summed in `ends` instead.
    """
    radius = table.width // 2
    before, after = _beyond(table, forms, at, corner)
    if before | after:
        total = tl.sum(ds, 1)
        first, last = tl.where(before, total, 0), tl.where(before, 0, total)
    else:
        of_query, of_key = _positions(forms, at, query, key, corner)
        column = of_key - of_query + radius
        first = tl.sum(tl.where(column <= 0, ds, 0), 1)
        last = tl.sum(tl.where(column >= tl.maximum(2 * radius, 1), ds, 0), 1)
        tl.atomic_add(row + column, ds, inside & (column > 0) & (column < 2 * radius), "relaxed")
    return ends[0] + first, ends[1] + last


@triton.jit
def close_table(ends, row, table, inside):
    tl.atomic_add(row, ends[0][:, None], inside, "relaxed")
    tl.atomic_add(row + table.width - 1, ends[1][:, None], inside, "relaxed")


@triton.jit
def scores(s, forms, at, query, key, corner):
    """From the dot products to the scores, and the derivative of the cap."""
    bend = 1.0
    if forms.cap is None:
        s *= forms.scale * forms.unit
    else:
        s = _tanh(s * (forms.scale / forms.cap))
        bend = 1 - s * s
        s *= forms.cap * forms.unit
    if forms.slopes is not None:
        of_query, of_key = _positions(forms, at, query, key, corner)
        slope = tl.load(forms.slopes.pointer + at[1] * forms.slopes.head) * forms.unit
        s -= slope * tl.abs(of_query.to(tl.float32) - of_key.to(tl.float32))
    if forms.by_query is not None:
        s = _looked_up(s, forms.by_query, query, at[2], forms, at, query, key, corner)
    if forms.by_key is not None:
        s = _looked_up(s, forms.by_key, key, at[3], forms, at, query, key, corner)
    if forms.of_key is not None:  # Each side is a float32 and its rounding error.
        high = read(forms.of_query, at, query, at[2]) - read(forms.of_key, at, key, at[3])
        low = read(forms.of_query, at, query, at[2], 1) - read(forms.of_key, at, key, at[3], 1)
        s += (high + low) * forms.unit
    return s, bend


@triton.jit
def pair_address(view, at, query, key):
    return address(view, at[0], at[1], query) + key.to(tl.int64) * view.column


@triton.jit
def _in_span(forms, at, query, key, n):
    first = read(forms.spans, at, query, at[2], 2 * n)
    return (key >= first) & (key < read(forms.spans, at, query, at[2], 2 * n + 1))


@triton.jit
def masked(s, allowed, forms, at, query, key, corner):
    """The scores with the dense bias and -inf where a key is not allowed; and where it is."""
    if forms.spans is not None:
        chosen = _in_span(forms, at, query, key, 0)
        if forms.few_spans:
            for n in tl.static_range(1, forms.few_spans):
                chosen |= _in_span(forms, at, query, key, n)
        else:
            for n in range(1, forms.spans.width // 2):
                chosen |= _in_span(forms, at, query, key, n)
        allowed &= chosen
    if forms.stride is not None:
        of_query, of_key = _positions(forms, at, query, key, corner)
        step = forms.stride
        allowed &= (of_query % step + step) % step == (of_key % step + step) % step
    inside = (query < at[2]) & (key < at[3])
    if forms.mask is not None:
        allowed &= tl.load(pair_address(forms.mask, at, query, key), inside, 0) != 0
    if forms.bias is not None:
        bias = tl.load(pair_address(forms.bias, at, query, key), inside, 0).to(tl.float32)
        allowed &= bias != LOWEST
        s += bias * forms.unit
    return tl.where(allowed, s, LOWEST), allowed


@triton.jit
def only_needed(x, allowed, forms):
    """Zeros for the keys or values that a dense mask hides from the whole tile: they may be NaN."""
    if forms.mask is not None or forms.bias is not None:
        x = tl.where(tl.max(allowed.to(tl.int32), 0)[:, None] > 0, x, 0)
    return x


@triton.jit
def _folded(x):
    return x ^ (x >> 16)


@triton.jit
def _stirred(x):
    x *= 0x21F0AAAD
    x = (x ^ (x >> 15)) * 0x735A2D97
    return x ^ (x >> 15)


@triton.jit
def kept(dropout, at, query, key):
    """The hash of core/dropout.py. `dropout` is (seed, threshold, heads)."""
    seed = _stirred(_folded(dropout[0].to(tl.uint32)))
    of_head = _stirred(_folded(seed + (at[0] * dropout[2] + at[1]).to(tl.uint32)))
    of_row = _stirred(_folded(of_head ^ query.to(tl.uint32)))
    # Folding distributes over ^, so it is done once for each token, and not for each pair.
    of_pair = _stirred(_folded(of_row) ^ _folded(key.to(tl.uint32) * 0x9E3779B1))
    return of_pair >= dropout[1].to(tl.uint32)


@triton.jit
def is_real(forms, at, key):
    real = key < at[3]
    if forms.key_mask is not None:
        real &= read(forms.key_mask, (at[0], 0), key, at[3]) != 0
    return real


@triton.jit
def reach(forms, at, query, ahead):
    """Each query's [first, last) of keys. Query i sees no key after i + `ahead`."""
    first, last = tl.zeros_like(query), tl.minimum(query + ahead + 1, at[3])
    if forms.ranges is not None:
        first = read(forms.ranges, (at[0], 0), query, at[2])
        last = tl.minimum(last, read(forms.ranges, (at[0], 0), query, at[2], 1))
    return first, tl.where(query < at[2], last, 0)


@triton.jit
def extent(first, last, inside, axis):
    """The [first, last) of the keys that some query sees, and of those that all do."""
    some = first < last
    return (
        tl.min(tl.where(some, first, FAR), axis),
        tl.max(tl.where(some, last, 0), axis),
        tl.max(tl.where(inside, first, 0), axis),
        tl.min(tl.where(inside, last, FAR), axis),
    )


@triton.jit
def without_padding(bounds, forms, at):
    """An `extent`, less the padding at its ends. If there is more between, none is seen by all."""
    if forms.key_mask is not None:
        step = tl.arange(0, _SCANNED)
        least, most, count = step * 0 + FAR, step * 0, step * 0
        for start in range(bounds[0], bounds[1], _SCANNED):
            key = start + step
            real = is_real(forms, at, key) & (key < bounds[1])
            least = tl.minimum(least, tl.where(real, key, FAR))
            most = tl.where(real, key + 1, most)
            count += real.to(tl.int32)
        first, last = tl.min(least), tl.max(most)
        whole_last = tl.where(tl.sum(count) == last - first, tl.minimum(bounds[3], last), 0)
        bounds = first, last, tl.maximum(bounds[2], first), whole_last
    return bounds


@triton.jit
def tour(bounds, listed, forms, at, block, TOKENS: tl.constexpr):
    """The tiles to visit: how many need no mask, how many in all, and two numbers for `stop`."""
    if listed is None:
        first = bounds[0] // TOKENS
        last = tl.maximum(tl.cdiv(bounds[1], TOKENS), first)
        inner = tl.minimum(tl.maximum(tl.cdiv(bounds[2], TOKENS), first), last)
        whole = tl.maximum(tl.minimum(bounds[3] // TOKENS, last) - inner, 0)
        count = last - first
    else:
        first, inner = block, block
        row = address(listed, at[0], at[1], block)
        whole, count = tl.load(row), tl.load(row + 1)
    if forms.always_masked:
        whole *= 0
    return whole, count, first, inner


@triton.jit
def stop(way, n, listed, at, TOKENS: tl.constexpr, MASKED: tl.constexpr):
    """The first token of a tour's n-th tile. Those that need no mask come first."""
    if listed is not None:
        block = tl.load(address(listed, at[0], at[1], way[2]) + 2 + n)
    elif MASKED:
        block = way[2] + n - way[0]
        block = tl.where(block < way[3], block, block + way[0])
    else:
        block = way[3] + n
    return block * TOKENS


@triton.jit
def score_keys(q, k, forms, at, kv_head, rows, start, KEYS: tl.constexpr, MASKED: tl.constexpr):
    """For a tile of [query, key]: its keys, scores, cap's slope, mask, and the keys it may read.

    `rows` is the queries, their first, their `reach` and its `extent`.
    """
    query, top, first, last, bounds = rows
    key = start + tl.arange(0, KEYS)
    readable = (key >= bounds[0]) & (key < bounds[1])
    if MASKED:
        readable &= is_real(forms, at, key)
        keys = read_block(k, at[0], kv_head, start, readable[:, None], KEYS)
    else:
        keys = read_block(k, at[0], kv_head, start, None, KEYS)
    corner, key = (top, start, top + q.shape[0], start + KEYS), key[None, :]
    s, bend = scores(product(q, tl.trans(keys), None, forms), forms, at, query, key, corner)
    allowed = key < last
    if MASKED:
        if forms.key_mask is not None:
            allowed &= readable[None, :]
        s, allowed = masked(s, allowed & (key >= first), forms, at, query, key, corner)
    return keys, s, bend, allowed, readable[:, None]
