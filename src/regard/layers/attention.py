"""The attention layer: project, transform, mix, merge."""

from collections.abc import Callable

from torch import Tensor, nn

from regard.backends import dispatch
from regard.cache.growing import GrowingCache
from regard.cache.source import SourceCache
from regard.catalog.mechanism import assemble
from regard.catalog.specs import SpecLike, as_spec
from regard.connectivity.roles import Cross
from regard.core.arguments import check_count, check_fraction
from regard.core.call import Call
from regard.core.dropout import Dropout
from regard.core.memory import Cache, Memory
from regard.core.parts import Widths
from regard.core.sight import Sight
from regard.errors import RegardError
from regard.layers import checks
from regard.position.counting import count_positions, number_segments


class Attention(nn.Module):
    """Any mechanism as a module over [batch, time, dim].

    `context_dim` is the width of the sequence that cross-attention reads, if not `dim`.
    `dropout` acts on the weights, in training only. `bias` gives the projections biases.
    """

    def __init__(
        self,
        spec: SpecLike = None,
        dim: int | None = None,
        heads: int = 1,
        *,
        causal: bool | None = None,
        dropout: float = 0.0,
        bias: bool = True,
        context_dim: int | None = None,
    ) -> None:
        super().__init__()
        if dim is None:
            raise RegardError("Attention needs a width, as in Attention('rope', dim=512, heads=8).")
        check_count("Attention", dim=dim, heads=heads, context_dim=context_dim)
        check_fraction("Attention", dropout=dropout)
        self.mechanism = assemble(as_spec(spec))
        self.mechanism.check_no_embedding()
        self.causal, self.dropout = self.mechanism.is_causal(causal), dropout
        self.dim, self.context_dim = dim, context_dim or dim
        self.projections = p = self.mechanism.heads.build(
            Widths(dim, self.context_dim, heads, bias)
        )
        self.scorer = self.mechanism.mixer.score.build(p.heads, p.query_dim, p.key_dim)
        # `record` listens here.
        self.observers: list[Callable[[Call, Cache | None], None]] = []

    def new_cache(self) -> Cache:
        """An empty cache: of the tokens so far if the layer is causal, else of its context."""
        return self.mechanism.mixer.new_cache() if self.causal else SourceCache()

    def forward(
        self,
        x: Tensor,
        context: Tensor | None = None,
        *,
        key_mask: Tensor | None = None,
        segments: Tensor | None = None,
        mask: Tensor | None = None,
        bias: Tensor | None = None,
        cache: Cache | None = None,
    ) -> Tensor:
        """Attend from x to itself, or to `context`.

        `key_mask`, [batch, time], is True for the real tokens among this call's new keys.
        `segments`, [batch, time], marks each packed sequence by a run of equal ids. `mask` and
        `bias` are as in `attend`. Once a cache holds a context, later calls read it from there.
        """
        checks.check_sequence("x", x, self.dim)
        if segments is not None:
            segments = self._number(segments, x, alone=context is None and cache is None)
        q = self.scorer.query(self.projections.queries(x))
        if context is not None or (isinstance(cache, SourceCache) and cache.memory is not None):
            memory = self._read_context(x, context, key_mask, cache)
        else:
            memory = self._read_self(x, key_mask, segments, cache)
            q = self._transform(q, memory.positions)
        positions = memory.positions

        if q.shape[3] != memory.k.shape[3]:
            raise RegardError(
                f"{self.mechanism.mixer.score.name} needs queries and keys of one width, but they "
                f"are {q.shape[3]} and {memory.k.shape[3]}. Add multi-head, or use luong-general."
            )
        keys = memory.k.shape[2] + (cache.length if isinstance(cache, GrowingCache) else 0)
        mask, bias = checks.as_mask(mask, q, keys), checks.as_bias(bias, q, keys)
        if isinstance(cache, GrowingCache):  # After the checks, so a refused call leaves no keys.
            memory = cache.extend(memory)
        q, k, v = checks.one_dtype(q, memory.k, memory.v)
        patterns = self.mechanism.mixer.patterns
        sight = Sight(
            self.causal, memory.key_mask, mask, patterns, positions, memory.positions, segments
        )
        dropout = Dropout.draw(self.dropout if self.training else 0.0)
        call = Call(q, k, v, self.scorer.form(q.shape[3]), sight, bias, dropout)
        for observe in self.observers:
            observe(call, cache)
        return self.projections.merge(dispatch.run(call))

    def extra_repr(self) -> str:
        sizes = f"dim={self.dim}, heads={self.projections.heads}"
        return f"'{self.mechanism.spec}', {sizes}, causal={self.causal}"

    def _read_self(
        self, x: Tensor, key_mask: Tensor | None, segments: Tensor | None, cache: Cache | None
    ) -> Memory:
        if isinstance(self.mechanism.role, Cross) or self.context_dim != self.dim:
            raise RegardError("This is a cross-attention layer: call it with context=.")
        if cache is not None and not (self.causal and isinstance(cache, GrowingCache)):
            raise RegardError(
                "A cache needs causal self-attention or a context: otherwise each new token would "
                "change earlier outputs. Build the layer with causal=True and use its new_cache()."
            )
        checks.check_key_mask(key_mask, x, "x")
        positions = None
        if self.mechanism.transforms or self.mechanism.mixer.patterns or segments is not None:
            seen = 0 if cache is None else cache.seen_before(x)
            positions = count_positions(x, key_mask, segments, seen)
        k, v = self.projections.keys_and_values(x)
        return Memory(self._transform(self.scorer.key(k), positions), v, key_mask, positions)

    def _read_context(
        self, x: Tensor, context: Tensor | None, key_mask: Tensor | None, cache: Cache | None
    ) -> Memory:
        if self.causal or not isinstance(cache, SourceCache | None):
            raise RegardError(
                "causal and cross cannot combine: two sequences share no order. "
                "Use a layer without causal=True, and its own cache, for context=."
            )
        if cache is not None and cache.memory is not None:
            return cache.read(x, context, key_mask)
        assert context is not None
        self.mechanism.check_cross()
        checks.check_sequence("context", context, self.context_dim)
        checks.check_key_mask(key_mask, context, "context")
        if len(context) != len(x):
            raise RegardError(
                f"x is a batch of {len(x)} and context a batch of {len(context)}. Make them equal."
            )
        if key_mask is not None:  # NaN in padding would reach the gradients of the projections.
            context = context.where(key_mask[..., None], 0)
        k, v = self.projections.keys_and_values(context)
        memory = Memory(self.scorer.key(k), v, key_mask)
        if cache is not None:
            cache.memory = memory
        return memory

    def _transform(self, x: Tensor, positions: Tensor | None) -> Tensor:
        for transform in self.mechanism.transforms:
            assert positions is not None
            x = transform(x, positions)
        return x

    @staticmethod
    def _number(segments: Tensor, x: Tensor, alone: bool) -> Tensor:
        if not alone:
            raise RegardError(
                "segments packs whole sequences for self-attention, so it cannot be used with "
                "context= or cache=. Give each sequence a row, and pad with key_mask=."
            )
        checks.check_per_token("segments", segments, x, "x")
        return number_segments(segments)
