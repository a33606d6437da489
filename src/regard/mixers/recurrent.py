"""The recurrent family: features of q and k, a state that decays, and a rule that updates it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import torch
from torch import Tensor, nn

from regard.backends.norms import unit_length
from regard.cache.state import StateCache
from regard.core.call import Call
from regard.core.heads import Heads, Projections, Storage
from regard.core.memory import SelfCache
from regard.core.parts import Pattern, Widths
from regard.core.place import Place
from regard.core.positions import Transform
from regard.core.precision import widened, without_autocast
from regard.core.recurrence import ONE_STATE, Decay, Decayed, Features, Recurrence, Update
from regard.core.scan import Scan, carried
from regard.core.stages import Attend, LearnedStage, Mixed, Scene, Site, Stage, Staged
from regard.errors import RegardError
from regard.heads.split import split_heads, spread
from regard.mixers import scanning, summing
from regard.mixers.featured import Featured, without_padding
from regard.position.counting import segment_starts


@dataclass(frozen=True)
class Recurrent:
    """`score` is the layer as published. Each of the next three replaces its own, if given."""

    score: Recurrence
    features: Features | None = None
    decay: Decay | None = None
    update: Update | None = None
    transforms: tuple[Transform, ...] = ()
    staged: tuple[Staged, ...] = ()  # They act on the finished result.
    chunk: int | None = None

    patterns: ClassVar[tuple[Pattern, ...]] = ()
    storage: ClassVar[Storage | None] = None
    rotates: ClassVar[bool] = True  # It applies the transforms itself, after its convolutions.

    def project(self, heads: Heads, widths: Widths) -> Projections:
        return self.score.project(heads, widths)

    def stages(self, site: Site, projections: Projections) -> dict[str, Stage]:
        outer = {part.name: part.build(site) for part in self.staged}
        return outer | {"recurrence": _Recurrence(self, site.widths, projections)}

    def new_cache(self) -> SelfCache:
        return StateCache()

    def check_options(
        self, mask: Tensor | None = None, bias: Tensor | None = None, dropout: float = 0.0
    ) -> None:
        name = self.score.name
        if mask is not None:
            raise RegardError(f"{name} takes no mask: {ONE_STATE}. Use key_mask= or segments=.")
        if bias is not None or dropout:
            option = "dropout" if dropout else "bias"
            raise RegardError(
                f"{name} takes no {option}, as it forms no matrix of scores. Leave out {option}=."
            )

    def check_edges(self) -> None:
        raise RegardError(
            f"{self.score.name} takes no edges: {ONE_STATE}. "
            "Name a mechanism that scores pairs, such as gat or scaled-dot."
        )


class _Recurrence(LearnedStage):
    """The last stage: it answers the call itself."""

    def __init__(self, mixer: Recurrent, widths: Widths, projections: Projections) -> None:
        super().__init__()
        design = mixer.score.design(widths, projections)
        self.mixer, self.heads = mixer, projections.heads
        self.logarithmic = design.logarithmic
        self.unit_keys = design.unit_keys or mixer.update is not None  # Or erasing would diverge.
        self.convolutions = nn.ModuleDict(design.convolutions)
        self.features = mixer.features or design.features
        width = projections.key_dim
        if self.features is not None:
            width = self.features(torch.zeros(1, 1, 1, width)).shape[3]
        self.scale = width**-0.5 if design.scaled else 1.0
        self.decay = design.decay(width) if design.decay and not mixer.decay else None
        if mixer.decay:
            self.decay = _OwnDecay(mixer.decay, widths.dim, self.heads, width)
        has_beta = design.delta or mixer.update
        self.beta = nn.Linear(widths.dim, self.heads, bias=False) if has_beta else None
        self.readout = design.readout

    def remember(self, x: Tensor, place: Place) -> dict[str, Tensor]:
        if place.coordinates is None:
            return {}
        return {"coordinates": place.coordinates.expand(len(x), -1, -1)[:, None]}

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        assert scene.x is not None
        x, real, q, k, v = scene.x, call.sight.key_mask, call.q, call.k, call.v
        if not call.sight.causal:
            return self._summed(call, scene)
        if real is not None:  # NaN in padding would reach the state through the gates.
            x = x.where(real[..., None], 0)
        if self.convolutions:
            q, k, v = (self._convolve(*pair, scene) for pair in zip("qkv", (q, k, v), strict=True))
        else:
            q, k, v = (without_padding(each, real) for each in (q, k, v))
        decayed = None if self.decay is None else self.decay(x)
        beta = None if self.beta is None else self.beta(x).to(widened(v.dtype)).sigmoid().mT

        with without_autocast(x):
            of_q, of_k = (self._featured(each, scene.place) for each in (q, k))
            scan = self._scan(of_q.turned, of_k.turned, v, decayed, beta, scene.place)
            mixed = scanning.mix(scan, of_q, of_k, self.mixer.score.normalized, scene)
        if self.readout is not None:  # Before its norm, the result could overflow float16.
            mixed = mixed.then(partial(self.readout, v=v, x=x))
        return mixed.then(lambda out: out.to(v.dtype))

    def _convolve(self, name: str, x: Tensor, scene: Scene) -> Tensor:
        kept = scene.kept
        y, kept[name] = self.convolutions[name](x, kept.get(name), scene.place)
        return y

    def _featured(self, x: Tensor, place: Place) -> Featured:
        x = x.to(widened(x.dtype))
        if self.logarithmic:  # The estimate is then of softmax with the rotation.
            x = self._turned(x, place)
        if self.features is not None:
            x = self.features(x)
        turned = x if self.logarithmic else self._turned(x, place)
        if self.unit_keys:  # After the rotation, which YaRN also scales.
            x = turned = unit_length(turned)
        plain = spread(x, self.heads)
        return Featured(
            plain, plain if turned is x else spread(turned, self.heads), self.logarithmic
        )

    def _turned(self, x: Tensor, place: Place) -> Tensor:
        for transform in self.mixer.transforms:
            x = transform(x, place)
        return x

    def _scan(
        self,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        decayed: Decayed | None,
        beta: Tensor | None,
        place: Place,
    ) -> Scan:
        """A padded token neither decays the state nor writes to it."""
        real, log_decay, write = place.key_mask, None, self.mixer.update
        if decayed is not None:
            log_decay = without_padding(decayed.log.expand(*q.shape[:3], -1), real).to(q.dtype)
            k = k if decayed.step is None else k * decayed.step
        if real is not None and beta is not None:  # The user's rule may act on a key of zeros.
            beta = beta.where(real[:, None], -1 if write else 0)
        return Scan(
            q,
            without_padding(k, real),
            spread(v.to(carried(v)), self.heads),
            log_decay,
            beta,
            resets=None if place.segments is None else segment_starts(place.segments),
            scale=self.scale,
            write=None if write is None else partial(_unless_padding, write),
            chunk=self.mixer.chunk,
        )

    def _summed(self, call: Call, scene: Scene) -> Mixed:
        real, grid = call.sight.key_mask, scene.memory.extras.get("coordinates")
        coordinates = None if grid is None else grid[:, 0]
        of_keys = Place(scene.memory.positions, real, call.sight.segments, coordinates)

        def keys() -> Featured:
            return self._featured(without_padding(call.k, real), of_keys)

        with without_autocast(call.q):
            q = self._featured(call.q, scene.place)
            v = spread(without_padding(call.v, real).to(q.plain.dtype), self.heads)
            mixed = summing.mix(q, keys, v, call.sight, scene.cache)
        return mixed.then(lambda out: out.to(call.v.dtype))


class _OwnDecay(nn.Module):
    def __init__(self, part: Decay, dim: int, heads: int, key_dim: int) -> None:
        super().__init__()
        self.part, self.heads = part, heads
        self.gate = nn.Linear(dim, heads * (key_dim if part.per_channel else 1))

    def forward(self, x: Tensor) -> Decayed:
        return Decayed(self.part(split_heads(self.gate(x).to(widened(x.dtype)), self.heads)))


def _unless_padding(
    write: Callable[..., Tensor], state: Tensor, k: Tensor, v: Tensor, beta: Tensor
) -> Tensor:
    """Padding is marked by a beta below 0."""
    return write(state, k, v, beta.abs()).where(beta[..., None] >= 0, state)
