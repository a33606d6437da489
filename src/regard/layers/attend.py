"""Attention on tensors that are already projected."""

import functools
from typing import Literal, overload

import torch
from torch import Tensor

from regard.backends import dispatch
from regard.catalog.assembly import assemble
from regard.catalog.mechanism import Mechanism
from regard.catalog.specs import SpecLike, as_spec
from regard.core.arguments import check_finite, check_fraction
from regard.core.call import Call
from regard.core.counted import count
from regard.core.dropout import Dropout
from regard.core.edges import Edges
from regard.core.forms import Dot
from regard.core.memory import Memory
from regard.core.packed import dense
from regard.core.place import Place
from regard.core.sight import Sight
from regard.core.stages import Scene, Stage
from regard.errors import RegardError
from regard.layers import checks
from regard.mixers.pairwise import mix


@overload
def attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    spec: SpecLike = None,
    *,
    causal: bool | None = None,
    mask: Tensor | None = None,
    bias: Tensor | None = None,
    edges: Tensor | Edges | None = None,
    dropout: float = 0.0,
    scale: float | None = None,
    return_weights: Literal[False] = False,
) -> Tensor: ...


@overload
def attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    spec: SpecLike = None,
    *,
    causal: bool | None = None,
    mask: Tensor | None = None,
    bias: Tensor | None = None,
    edges: Tensor | Edges | None = None,
    dropout: float = 0.0,
    scale: float | None = None,
    return_weights: Literal[True],
) -> tuple[Tensor, Tensor]: ...


def attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    spec: SpecLike = None,
    *,
    causal: bool | None = None,
    mask: Tensor | None = None,
    bias: Tensor | None = None,
    edges: Tensor | Edges | None = None,
    dropout: float = 0.0,
    scale: float | None = None,
    return_weights: bool = False,
) -> Tensor | tuple[Tensor, Tensor]:
    """Attend from q to k and v, each [batch, head, time, dim]; k and v may have fewer heads.

    The last query stands at the last key's position. `mask` (True = may attend) and `bias`
    (added to the scores) broadcast to [batch, head, query, key]. A row with no allowed key gives
    zeros. `scale` replaces the score's own. `dropout` always applies, so pass 0 to evaluate.
    `return_weights` also gives the weights that were applied to v. `edges`, [2, edge], lets each
    query (row 1) see only the keys (row 0) that are listed with it.
    """
    checks.check_projected(q, k, v)
    masked = mask is not None or bias is not None or edges is not None
    plain = spec is None and scale is None and not (masked or return_weights)
    if plain and dropout == 0 and (out := dispatch.plain_step(q, k, v)) is not None:
        return out  # The only query is the last, so `causal` hides nothing from it.

    reuse = isinstance(spec, str | None) and not torch.compiler.is_compiling()
    mechanism = _remembered(spec) if reuse else _without_layer(spec)
    if mechanism.heads.named_kv_heads() not in (None, k.shape[1]):
        raise RegardError(
            f"The spec says {mechanism.heads}, but k and v have {k.shape[1]} heads. "
            "Leave it out: attend takes the groups from the shapes."
        )
    if mechanism.heads.named_head_dim() not in (None, q.shape[3]):
        raise RegardError(
            f"The spec says {mechanism.heads}, but q is {q.shape[3]} wide. "
            "Leave it out: attend takes the widths from the shapes."
        )
    check_fraction("attend", dropout=dropout)
    check_finite("attend", scale=scale)
    q, keys, values = checks.one_dtype(q, k, v)
    k, mixer = dense(keys), mechanism.mixer
    if edges is not None:
        mixer.check_edges()
        edges = checks.as_edges(edges, q, q.shape[2], k.shape[2])

    scorer = mixer.score.build(q.shape[1], k.shape[1], q.shape[3], k.shape[3])
    score = scorer.form(q.shape[3]) if scale is None else Dot(float(scale))
    q, k = scorer.query(q), scorer.key(k)
    of_q = of_k = Place()
    circle, query_count, key_count = mechanism.circle(), q.shape[2], k.shape[2]
    if circle is not None:
        circle.agree(q.device, f"{query_count} queries and {key_count} keys")
        circle.check_share(query_count)
        circle.check_share(key_count)
        query_count, key_count = circle.size * query_count, circle.size * key_count
    if mechanism.needs_positions:
        of_q = Place(count(key_count - query_count, key_count, q.device))
        of_k = Place(count(0, key_count, q.device))
        if circle is not None:
            of_q, of_k = of_q.shared_out(circle), of_k.shared_out(circle)
        for transform in mechanism.transforms:
            q, k = transform(q, of_q), transform(k, of_k)

    sight = Sight(
        causal=mechanism.is_causal(causal) and not mechanism.prefix,
        mask=checks.as_mask(mask, q, key_count),
        patterns=mixer.patterns,
        query_positions=of_q.positions,
        key_positions=of_k.positions,
        edges=edges,
    )
    bias = checks.as_bias(bias, q, key_count)
    call = Call(q, k, values, score, sight, bias, Dropout.draw(dropout))
    if not mixer.staged and not return_weights:
        return dispatch.run(call).out
    stages = [part for part in mixer.staged if isinstance(part, Stage)]
    mixed = mix(stages, Scene(None, of_q, Memory(k, values, None, of_k.positions)), call)
    return (mixed.out, mixed.weights()) if return_weights else mixed.out


def _without_layer(spec: SpecLike) -> Mechanism:
    named = as_spec(spec)
    for part in named.parts:
        if reason := part.needs_layer():
            raise RegardError(
                f"{part.name} {reason}, so attend cannot run it. "
                f"Use regard.Attention('{named}', dim, heads)."
            )
    mechanism = assemble(named)
    mechanism.check_no_embedding()
    return mechanism


_remembered = functools.lru_cache(maxsize=256)(_without_layer)
