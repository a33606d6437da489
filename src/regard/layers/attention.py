"""The attention layer: project, transform, mix, merge."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn

from regard.backends import dispatch
from regard.backends.native.tensors import is_concrete
from regard.cache.snapshot import snapshot
from regard.cache.source import SourceCache
from regard.catalog.assembly import assemble_for
from regard.catalog.specs import SpecLike, as_spec
from regard.connectivity.roles import Cross
from regard.core.arguments import MOST_CHANNELS, MOST_ROWS, check_count, check_fraction
from regard.core.call import Call
from regard.core.dropout import Dropout
from regard.core.edges import Edges
from regard.core.memory import Cache, Memory, SelfCache, Shared, claim
from regard.core.parts import Widths
from regard.core.place import Place
from regard.core.sight import Sight
from regard.core.stages import Mixed, Scene, Site, Stage
from regard.errors import RegardError
from regard.layers import checks, places
from regard.mixers.pairwise import mix


class Attention(nn.Module):
    """Any mechanism as a module over [batch, time, dim].

    `spec` is text such as "rope + sliding-window(256)", or a sum of `regard.parts`. What it leaves
    out is scaled dot-product, multi-head and softmax, over all keys and with no positions.
    `causal` defaults to True for a spec that can only be causal, and otherwise to False.
    `context_dim` is the width of the sequence that cross-attention reads, if not `dim`.
    `dropout` acts on the weights, in training only. `bias` gives the projections biases.
    `depth` is the layer's index in its stack, for the mechanisms that vary with it.

    `dim`, `context_dim`, `causal` and `dropout` can be read as attributes. Those and the keys of
    the state dict are stable; any other attribute is regard's own.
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
        depth: int = 0,
    ) -> None:
        super().__init__()
        if dim is None:
            raise RegardError("Attention needs a width, as in Attention('rope', dim=512, heads=8).")
        check_count("Attention", dim=dim, context_dim=context_dim, most=MOST_ROWS)
        check_count("Attention", heads=heads, most=MOST_CHANNELS)
        check_count("Attention", least=0, depth=depth)
        check_fraction("Attention", dropout=dropout)
        self.dim, self.context_dim = dim, context_dim or dim
        widths = Widths(dim, self.context_dim, heads, bias)
        whole = assemble_for(as_spec(spec), widths)
        whole.check_no_embedding()
        self.causal, self.dropout = whole.is_causal(causal), dropout
        if self.causal and self.context_dim != dim:
            raise RegardError(
                f"'{whole.spec}' is causal here, so it reads no context. Leave out context_dim."
            )
        self.mechanism = m = whole.at(depth)
        m.mixer.check_options(dropout=dropout)
        self.borrows = whole.borrows(depth)
        own = not self.borrows
        widths = replace(widths, projects_keys=own and not m.keys_are_queries, projects_values=own)

        self.projections = p = m.mixer.project(m.heads, widths)
        maps = [part.build(p.query_dim, p.key_dim) for part in m.conditionings]
        self.query_maps = nn.Sequential(*(of_query for of_query, _ in maps))
        self.key_maps = nn.Sequential(*(of_key for _, of_key in maps if own))
        self.scorer = m.mixer.score.build(p.heads, p.kv_heads, p.query_dim, p.key_dim)
        head_dim = m.mixer.score.mapped_width(p.query_dim)
        site = Site(widths, p.heads, p.kv_heads, head_dim, p.value_dim, depth)
        built = m.mixer.stages(site, p)
        self.chain = [*built.values(), *([p] if isinstance(p, Stage) else [])]
        self.stages = nn.ModuleDict({n: s for n, s in built.items() if isinstance(s, nn.Module)})
        # `record` listens here.
        self.observers: list[Callable[[Mixed, Cache | None], None]] = []

    @property
    def spec(self) -> str:
        """The layer's mechanism with every default written out, as text that rebuilds it."""
        return str(self.mechanism.spec)

    @property
    def output_dim(self) -> int:
        """The width of the result, which for most mechanisms is `dim`."""
        return self.projections.output_dim

    def new_cache(self) -> Cache:
        """An empty cache: of the tokens so far if the layer is causal, else of its context."""
        mixer = self.mechanism.mixer
        if self.causal:
            return mixer.new_cache()
        return SourceCache(None if mixer.storage is None else mixer.storage.new_cache(None, 0))

    def forward(
        self,
        x: Tensor,
        context: Tensor | None = None,
        *,
        key_mask: Tensor | None = None,
        segments: Tensor | None = None,
        mask: Tensor | None = None,
        bias: Tensor | None = None,
        edges: Tensor | Edges | None = None,
        cache: Cache | None = None,
        positions: Tensor | None = None,
        context_positions: Tensor | None = None,
        shared: Shared | None = None,
    ) -> Tensor:
        """Attend from x to itself, or to `context`. The result is [batch, time, output_dim].

        `key_mask`, [batch, time], is True for the real tokens among this call's new keys.
        `segments`, [batch, time], marks each packed sequence by a run of equal ids. `mask`, `bias`
        and `edges` are as in `attend`. Once a cache holds a context, later calls read it there.
        `positions` replaces the counted ones. `shared` joins the layers of a `cross-layer` stack.
        """
        undo = None
        # A backend sees the call only once the cache has taken it in, and a forced one may refuse.
        if dispatch.forced() and isinstance(cache, Cache) and not torch.compiler.is_compiling():
            undo = snapshot(cache)
        try:
            return self._attend(
                x,
                context,
                key_mask,
                segments,
                mask,
                bias,
                edges,
                cache,
                positions,
                context_positions,
                shared,
            )
        except RegardError:
            if undo is not None:
                undo()
            raise
        except RuntimeError:  # Looking for the cause only now costs a step of decoding nothing.
            checks.check_like_weights(self, x=x, context=context)
            raise

    def _attend(
        self,
        x: Tensor,
        context: Tensor | None,
        key_mask: Tensor | None,
        segments: Tensor | None,
        mask: Tensor | None,
        bias: Tensor | None,
        edges: Tensor | Edges | None,
        cache: Cache | None,
        positions: Tensor | None,
        context_positions: Tensor | None,
        shared: Shared | None,
    ) -> Tensor:
        checks.check_sequence("x", x, self.dim)
        self.mechanism.mixer.check_options(mask, bias)
        if (circle := self.mechanism.circle()) is not None and cache is not None:
            raise RegardError(
                f"Across ranks, {self.mechanism.spreading} takes a whole sequence in one pass, and "
                "keeps no cache. Leave out cache=, or decode in one process."
            )
        graph = None if edges is None else self._graph(edges, x, context, cache)
        if isinstance(cache, Cache) and not torch.compiler.is_compiling():
            claim(cache, self)
        lent = self._lent(shared)
        held = isinstance(cache, SourceCache) and (cache.filled or lent is not None)
        if context is not None or held:
            self._check_cross(cache, segments, placed=positions is not None)
            place = places.with_totals(places.given(x, positions, cache is not None), circle)
            new = lent or self._read_context(x, context, key_mask, context_positions, place, cache)
        else:
            self._check_self(cache, context_positions)
            if circle is None:
                place = places.of_self(self.mechanism, x, key_mask, segments, positions, cache)
            else:
                place = places.of_share(circle, self.mechanism, x, key_mask, segments, positions)
            if lent and shared and shared.positions is not None:
                place = replace(place, positions=shared.positions)
            if graph is not None:
                place = replace(place, edges=graph)
            if key_mask is not None and torch.is_grad_enabled():
                x = _with_finite_padding(x, key_mask)
            for stage in self.chain:
                x = stage.read(x, place)
            new = lent or self._remember(x, place)
        q = self._queries(x, place)

        checks.check_widths(self.mechanism.mixer.score.name, q, new.k)
        growing = cache if isinstance(cache, SelfCache) and not lent else None
        keys = new.k.shape[2] + (0 if growing is None else growing.length)
        keys *= 1 if circle is None else circle.size
        mask, bias = checks.as_mask(mask, q, keys), checks.as_bias(bias, q, keys)
        # After the checks, so that a refused call leaves no keys.
        memory = new if growing is None else growing.extend(new)
        if shared is not None and self.borrows is False:
            shared.memory, shared.positions = memory, place.positions

        call = self._call(q, memory, place, mask, bias, graph)
        turns = self.mechanism.transforms or self.mechanism.heads.needs_positions
        queries_at = partial(self._queries, x) if turns else None
        scene = Scene(x, place, memory, cache, self.training, queries_at, bool(self.observers))
        mixed = mix(self.chain, scene, call)
        for observe in self.observers:
            observe(mixed, cache)
        return self.projections.merge(mixed.out)

    def extra_repr(self) -> str:
        sizes = f"dim={self.dim}, heads={self.projections.heads}"
        return f"'{self.spec}', {sizes}, causal={self.causal}"

    def _graph(
        self, edges: Tensor | Edges, x: Tensor, context: Tensor | None, cache: Cache | None
    ) -> Edges:
        self.mechanism.mixer.check_edges()
        if cache is not None:
            raise RegardError(
                "edges numbers the nodes of a whole graph, so it cannot be used with cache=. "
                "Pass all the nodes in one call."
            )
        if context is not None:
            checks.check_sequence("context", context, self.context_dim)
        return checks.as_edges(edges, x, x.shape[1], (x if context is None else context).shape[1])

    def _call(
        self,
        q: Tensor,
        memory: Memory,
        place: Place,
        mask: Tensor | None,
        bias: Tensor | None,
        edges: Edges | None,
    ) -> Call:
        q, k, v = checks.one_dtype(q, memory.k, memory.v)
        sight = Sight(
            self.causal and not self.mechanism.prefix,
            memory.key_mask,
            mask,
            self.mechanism.mixer.patterns,
            place.positions,
            memory.positions,
            place.segments,
            edges=edges,
        )
        dropout = Dropout.draw(self.dropout if self.training else 0.0)
        return Call(q, k, v, self.scorer.form(self.projections.query_dim), sight, bias, dropout)

    def _queries(self, x: Tensor, place: Place) -> Tensor:
        q = self.scorer.query(self._mapped(self.query_maps, self.projections.queries(x, place)))
        return self._transform(q, place)

    def _remember(self, x: Tensor, place: Place) -> Memory:
        """The keys and values of these tokens, and what the stages keep beside them."""
        k, v = self.projections.keys_and_values(x, place)
        k = self._transform(self.scorer.key_at(self._mapped(self.key_maps, k), place), place)
        extras = {n: kept for s in self.chain for n, kept in s.remember(x, place).items()}
        return Memory(k, v, place.key_mask, place.positions, extras)

    def _read_context(
        self,
        x: Tensor,
        context: Tensor | None,
        key_mask: Tensor | None,
        positions: Tensor | None,
        of_x: Place,
        cache: Cache | None,
    ) -> Memory:
        if isinstance(cache, SourceCache) and cache.filled:
            return cache.read(x, context, key_mask)
        assert context is not None
        checks.check_context(context, x, self.context_dim, key_mask)
        place = replace(places.of_context(context, positions, of_x), key_mask=key_mask)
        place = places.with_totals(place, self.mechanism.circle())
        if key_mask is not None:  # NaN in padding would reach the gradients of the projections.
            context = context.where(key_mask[..., None], 0)
        memory = self._remember(context, place)
        return cache.write(memory) if isinstance(cache, SourceCache) else memory

    def _lent(self, shared: Shared | None) -> Memory | None:
        if self.borrows and (shared is None or shared.memory is None):
            raise RegardError(
                "With cross-layer, a layer at this depth reads an earlier layer's keys and values. "
                "Pass the same shared=regard.Shared() to each layer of the stack, in order."
            )
        return shared.memory if shared and self.borrows else None

    def _check_self(self, cache: Cache | None, context_positions: Tensor | None) -> None:
        for_cross = isinstance(self.mechanism.role, Cross) or self.context_dim != self.dim
        if for_cross or context_positions is not None:
            names = " + ".join(part.name for part in self.mechanism.spec.parts)
            raise RegardError(f"This is a cross-attention layer ({names}): call it with context=.")
        if cache is not None and not (self.causal and isinstance(cache, SelfCache)):
            raise RegardError(
                "A cache needs causal self-attention or a context: otherwise each new token would "
                "change earlier outputs. Build the layer with causal=True and use its new_cache()."
            )

    def _check_cross(self, cache: Cache | None, segments: Tensor | None, placed: bool) -> None:
        if not (isinstance(cache, SourceCache) and cache.filled):
            self.mechanism.check_cross(placed)
        if self.causal or not isinstance(cache, SourceCache | None):
            raise RegardError(
                "causal and cross cannot combine: two sequences share no order. "
                "Use a layer without causal=True, and its own cache, for context=."
            )
        if segments is not None:
            raise places.segments_need_a_pass()

    def _transform(self, x: Tensor, place: Place) -> Tensor:
        for transform in () if self.mechanism.mixer.rotates else self.mechanism.transforms:
            x = transform(x, place)
        return x

    @staticmethod
    def _mapped(maps: nn.Sequential, x: Tensor) -> Tensor:
        return maps(x) if len(maps) else x


def _with_finite_padding(x: Tensor, key_mask: Tensor) -> Tensor:
    """Zeros for each padded token that is not finite: in backward, 0 * NaN would be NaN."""
    if x.is_cpu and is_concrete(x) and x.detach().sum().isfinite():
        return x
    finite = x.detach().sum(2).abs() < torch.inf
    return x.where((key_mask | finite)[..., None], 0)


def attention_layers(model: nn.Module) -> dict[str, Attention]:
    return {name: each for name, each in model.named_modules() if isinstance(each, Attention)}
