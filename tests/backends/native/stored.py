"""Keys and values in each form that a cache keeps, with NaN wherever nothing may be read."""

import torch

from regard.core.packed import GROUP, Paged, Quantized


def contiguous(*shape, dtype):
    return torch.randn(shape).to(dtype)


def strided(batch, heads, keys, dim, dtype):
    """Heads split from [batch, time, dim], inside a larger buffer."""
    buffer = torch.full((batch, keys + 3, heads, dim + 2), torch.nan, dtype=dtype)
    return buffer[:, 1 : keys + 1, :, 1:-1].transpose(1, 2).normal_()


def paged(batch, heads, keys, dim, dtype, slots=16):
    """The pages are shuffled, and one is not in use."""
    pages = -(-keys // slots)
    table = torch.randperm(batch * pages + 1)[1:].view(batch, pages)
    pool = torch.full((batch * pages + 1, heads, slots, dim), torch.nan, dtype=dtype)
    token = torch.arange(keys)
    pool[table[:, token // slots], :, token % slots] = torch.randn(batch, keys, heads, dim).to(
        dtype
    )
    return Paged(pool, table.int(), keys)


def quantized(batch, heads, keys, dim, dtype, bits, along_time):
    old = keys // GROUP * GROUP if along_time else max(keys - 3, 0)
    # Views of larger buffers, as in a cache with room to grow.
    codes = torch.randint(256, (batch, heads, old + 2, -(-dim * bits // 8)), dtype=torch.uint8)
    rows, columns = (old // GROUP, dim) if along_time else (old, -(-dim // GROUP))
    step = (torch.rand(batch, heads, rows + 1, columns) + 2) / 2**bits
    minimum = -1 - torch.rand(batch, heads, rows, columns)
    exact = contiguous(batch, heads, keys - old, dim, dtype=dtype)
    return Quantized(codes[:, :, :old], step[:, :, :rows], minimum, exact, bits, along_time)


FORMS = {
    "contiguous": contiguous,
    "strided": strided,
    "paged": paged,
    "paged-by-5": lambda *shape, dtype: paged(*shape, dtype, slots=5),
    **{
        f"{bits}-bit-along-{axis}": lambda *shape, dtype, bits=bits, axis=axis: quantized(
            *shape, dtype, bits, axis == "time"
        )
        for bits in (2, 4, 8)
        for axis in ("time", "channels")
    },
}
