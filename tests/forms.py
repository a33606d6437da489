"""Calls with each of the plain forms, alone and together, for the kernels of a GPU."""

from dataclasses import dataclass, replace

import torch

from regard.backends import reference
from regard.core.call import Call
from regard.core.counted import count
from regard.core.dropout import Dropout
from regard.core.forms import Dot, Logistic
from regard.core.parts import Pattern
from regard.core.sight import Sight
from regard.core.terms import ByOffset, Difference, Product, Slopes
from regard.parts import Dilated, Longformer, SlidingWindow
from regard.position.counting import count_positions

BATCH, HEADS = 2, 4


@dataclass(frozen=True)
class Checkers(Pattern):
    """A pattern that gives only its definition."""

    name = "checkers"
    size: int = 150

    def allows(self, query, key):
        return (query // self.size + key // self.size) % 2 == 0


def call_with(forms, queries, keys=None, *, dim=32, value_dim=None, dtype=torch.float32, to="cpu"):
    """The call, and the tensors in it that learn. The same forms give the same numbers anywhere.

    Padding holds NaN, and so do the queries that it leaves with no key.
    """
    forms, keys, leaves = set(forms.split()), keys or queries, []
    generator, wide = torch.Generator().manual_seed(0), torch.promote_types(dtype, torch.float32)

    def learned(*shape, dtype=wide, nan=None):
        x = torch.randn(shape, generator=generator).bfloat16().to(to, dtype)
        leaves.append((x if nan is None else x.masked_fill(nan, torch.nan)).requires_grad_())
        return leaves[-1]

    sight = _sight(forms, queries, keys, generator, torch.device(to))
    everything = Call(
        *[torch.empty(1, HEADS, n, 1, device=to) for n in (queries, keys, keys)], None, sight
    )
    allowed = reference.allowed_keys(everything, everything.tile()).any(1, keepdim=True)
    hidden = forms & {"padding", "mask"}
    empty, unseen = (~allowed.any(axis)[..., None] if hidden else None for axis in (3, 2))
    if "padding" in forms:
        unseen = ~sight.key_mask[:, None, :, None]
    kv_heads = 2 if "grouped" in forms else HEADS
    q = learned(BATCH, HEADS, queries, dim, dtype=dtype, nan=empty)
    k = learned(BATCH, kv_heads, keys, dim, dtype=dtype, nan=unseen)
    v = learned(BATCH, kv_heads, keys, value_dim or dim, dtype=dtype, nan=unseen)
    terms = {
        "slopes": lambda: Slopes(2.0 ** -torch.arange(1, HEADS + 1, device=to, dtype=wide)),
        "table": lambda: ByOffset(learned(1, HEADS, 1, 41)),
        "by-query": lambda: ByOffset(learned(BATCH, HEADS, queries, 11)),
        "by-key": lambda: ByOffset(learned(BATCH, HEADS, keys, 15), per_key=True),
        "difference": lambda: Difference(
            *(learned(BATCH, HEADS, n, dtype=torch.float64) + 1e6 for n in (queries, keys))
        ),
        "product": lambda: Product(
            learned(BATCH, HEADS, queries, 16) / 4, learned(1, 1, keys, 16) / 4
        ),
    }
    call = Call(
        *(q, k, v, Dot(dim**-0.5), sight),
        bias=learned(1, HEADS, queries, keys, dtype=dtype) if "bias" in forms else None,
        dropout=Dropout(0.25, torch.tensor(2**32 - 5)) if "dropout" in forms else None,
        cap=2.0 if "cap" in forms else None,
        terms=tuple(make() for name, make in terms.items() if name in forms),
        normalize=Logistic(-3.0) if "logistic" in forms else None,
        sinks=learned(HEADS) if "sinks" in forms else None,
        wants_lse="lse" in forms,
    )
    return call, leaves


def _sight(forms, queries, keys, generator, device):
    patterns = {
        "window": SlidingWindow(200),
        "longformer": Longformer(140, 3),
        "dilated": Dilated(20, 3),
        "checkers": Checkers(),
    }
    sight = Sight(
        "causal" in forms,
        patterns=tuple(pattern for name, pattern in patterns.items() if name in forms),
        query_positions=count(keys - queries, keys, device),
        key_positions=count(0, keys, device),
    )
    at = torch.arange(keys, device=device)
    if "padding" in forms:  # On the left of one row; in the middle and on the right of the other.
        real = torch.stack([at >= keys // 4, (at < keys - 9) & (at != keys // 2)])
        sight = replace(sight, key_mask=real)
    if "segments" in forms:
        sight = replace(sight, segments=torch.stack([(at > 4).long() + (at > 269), at // 140]))
    if forms & {"padding", "segments"}:
        counted = count_positions(at[None], sight.key_mask, sight.segments)
        sight = replace(sight, query_positions=counted[:, -queries:], key_positions=counted)
    if "mask" in forms:
        mask = torch.rand(BATCH, 1, queries, keys, generator=generator) < 0.7
        mask[..., 5] = mask[0, :, queries // 2] = False
        sight = replace(sight, mask=mask.to(device))
    if "spans" in forms:
        first = torch.randint(keys, (BATCH, HEADS, queries, 6), generator=generator)
        spans = torch.stack([first, (first + first % 50).clamp(max=keys)], dim=-1)
        sight = replace(sight, selections=(spans.int().to(device),))
    return sight


def results(run, call, leaves):
    """The output, the log of each row's sum if wanted, and the gradients."""
    out, lse = run(call)
    found = [out] if lse is None else [out, lse.nan_to_num(neginf=0)]
    generator = torch.Generator().manual_seed(1)
    douts = [torch.randn(x.shape, generator=generator).bfloat16().to(x) for x in found]
    return [x.detach() for x in found] + list(torch.autograd.grad(found, leaves, douts))


def close(found, expected, tolerance):
    """Each tensor is within the tolerance, as a share of its largest number."""
    for n, (a, b) in enumerate(zip(found, expected, strict=True)):
        a, b = a.detach().double().cpu(), b.detach().double().cpu()
        assert a.shape == b.shape
        error = float((a - b).abs().max() / (b.abs().max() + 0.1))
        assert error <= tolerance, f"tensor {n} differs by {error:.2g}"


def equals_reference(run, forms, *lengths, dtype=torch.float32, to="cpu", **widths):
    found = results(run, *call_with(forms, *lengths, dtype=dtype, to=to, **widths))
    expected = results(reference.run, *call_with(forms, *lengths, dtype=torch.float64, **widths))
    close(found, expected, {torch.float32: 1e-4, torch.float16: 4e-3, torch.bfloat16: 2e-2}[dtype])
