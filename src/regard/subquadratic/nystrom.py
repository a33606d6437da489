"""The Nystrom approximation of softmax attention, through landmarks."""

from dataclasses import dataclass, replace
from functools import partial
from typing import final

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d

from regard.backends import reference
from regard.core.arguments import MOST_REPEATS, check_count
from regard.core.call import Call
from regard.core.parts import Part
from regard.core.precision import widened, without_autocast
from regard.core.sight import Sight
from regard.core.stages import Attend, LearnedStage, Mixed, Order, Scene, Site, Stage, Staged
from regard.core.weights import empty_weights
from regard.errors import RegardError
from regard.heads.split import spread
from regard.scoring.softmax import Softmax
from regard.subquadratic.compressing import Compressing, RealFirst, implied


@final
@dataclass(frozen=True)
class Nystrom(Compressing, Stage):
    """o = P(q, k~) P(q~, k~)^+ P(q~, k) v, where P(a, b) = softmax(a b' / sqrt(d)).

    The landmarks q~ and k~ are the means of `landmarks` runs of a sequence's real tokens, whose
    lengths differ by one at most. The pseudo-inverse takes `iterations` steps, from a start that
    is scaled for each sequence and head. A sequence with no more tokens than landmarks gets plain
    attention, which is what a true inverse would give. `convolution`, an odd width, adds a learned
    convolution of each head's values along time.

    Dropout acts on P(q, k~). The recorded weights are the whole product plus the convolution's
    band, and may be negative. Xiong et al. (2021), "Nystromformer", section 3, arXiv:2102.03902.
    """

    name = "nystrom"
    paper = "Xiong et al. 2021"
    uses = "encoder"
    landmarks: int = 64
    convolution: int | None = None
    iterations: int = 6

    def __post_init__(self) -> None:
        check_count(self.name, landmarks=self.landmarks)
        check_count(
            self.name, convolution=self.convolution, iterations=self.iterations, most=MOST_REPEATS
        )
        if self.convolution is not None and self.convolution % 2 == 0:
            raise RegardError(
                "nystrom centres its convolution on each token, so convolution must be odd, "
                f"not {self.convolution}."
            )

    def conflict(self, other: Part) -> str | None:
        weighs = isinstance(other, Staged) and other.order is Order.NORMALIZE
        if weighs and not isinstance(other, Softmax):
            return f"nystrom inverts a matrix of plain softmax weights, which {other.name} changes"
        return super().conflict(other)

    def needs_layer(self) -> str | None:
        return "has weights for its convolution" if self.convolution else None

    def covers(self) -> int:
        return self.landmarks

    def build(self, site: Site) -> Stage:
        return _Convolved(self, site.heads, self.convolution) if self.convolution else self

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        _, _, queries, keys = call.shape
        if queries != keys:
            raise RegardError(
                f"nystrom serves self-attention, but there are {queries} queries and {keys} keys. "
                "Give each token one of both."
            )
        return self.by_sequence(call, partial(self.approximate, attend))

    def approximate(self, attend: Attend, call: Call) -> Mixed:
        """For a call with one sequence in each row."""
        if call.shape[3] <= self.landmarks:
            return attend(call)
        tokens, dtype = RealFirst(call.sight.key_mask), call.q.dtype
        wide = widened(dtype)  # The inverse magnifies rounding errors.
        q, k, v = (tokens.cleared(tokens.moved(x)).to(wide) for x in (call.q, call.k, call.v))
        moved = replace(call, q=q, keys=k, values=v, sight=Sight(key_mask=tokens.real))
        with without_autocast(q):
            mixed = self._through_landmarks(attend, moved, call.q.to(wide))
        return implied(call, mixed.out.to(dtype), lambda: tokens.on_keys(mixed.weights()).to(dtype))

    def _through_landmarks(self, attend: Attend, call: Call, queries: Tensor) -> Mixed:
        """The call's padding is zeros, and follows its real tokens. `queries` have not moved."""
        (_, heads, _, time), real, count = call.shape, call.sight.key_mask, self.landmarks
        shares = _shares(count, call.q.new_ones(1, time) if real is None else real.to(call.q.dtype))
        q, k = (torch.einsum("bmt,bhtd->bhmd", shares, x) for x in (call.q, call.k))
        k = spread(k, heads)
        of_landmarks = replace(call, q=q, dropout=None)
        among = reference.weights(replace(of_landmarks, keys=k, values=k, sight=Sight()))
        inverse, gathered = _pseudo_inverse(among, self.iterations), attend(of_landmarks)

        def at_landmarks(summed: Tensor, each: Tensor) -> Tensor:
            """In a short row each token is a landmark, which stands for that token alone."""
            if real is None:
                return inverse @ summed
            is_long = real[:, count, None, None, None]
            return torch.where(is_long, inverse @ summed, spread(each[:, :, :count], heads))

        sight = Sight(key_mask=None if real is None else real[:, :count])
        values = at_landmarks(gathered.out, call.v)
        of_queries = attend(replace(call, q=queries, keys=k, values=values, sight=sight))

        def weights() -> Tensor:
            identity = torch.eye(count, time, dtype=q.dtype, device=q.device)[None, None]
            with without_autocast(q):
                return of_queries.weights() @ at_landmarks(gathered.weights(), identity)

        return implied(call, of_queries.out, weights)


class _Convolved(LearnedStage):
    def __init__(self, part: Nystrom, heads: int, width: int) -> None:
        super().__init__()
        self.part = part
        self.taps = empty_weights(heads, width)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        bound = self.taps.shape[1] ** -0.5
        nn.init.uniform_(self.taps, -bound, bound)

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        return self.part.by_sequence(call, partial(self._mix, attend))

    def _mix(self, attend: Attend, call: Call) -> Mixed:
        mixed, tokens = self.part.approximate(attend, call), RealFirst(call.sight.key_mask)

        def convolved(v: Tensor) -> Tensor:
            heads, width = self.taps.shape
            v = spread(tokens.cleared(tokens.moved(v)), heads)
            if not v.numel():  # conv2d takes no empty sequence.
                return v
            taps = self.taps.to(v.dtype)[:, None, :, None]
            return tokens.restored(conv2d(v, taps, padding=(width // 2, 0), groups=heads))

        def weights() -> Tensor:
            identity = torch.eye(call.shape[3], dtype=call.q.dtype, device=call.q.device)
            return mixed.weights() + convolved(identity[None, None])

        return implied(call, mixed.out + convolved(call.v), weights)


def _shares(landmarks: int, real: Tensor) -> Tensor:
    """Each token's share in each landmark's mean: [batch or 1, landmark, time].

    `real` is 1 for each row's real tokens, which come first, and 0 after them.
    """
    position, number = (torch.arange(n, device=real.device) for n in (real.shape[1], landmarks))
    length = real.count_nonzero(1).clamp(min=landmarks)[:, None, None]
    members = (position * landmarks // length == number[:, None]) * real[:, None]
    return members / members.sum(2, keepdim=True).clamp(min=1)


def _pseudo_inverse(a: Tensor, iterations: int) -> Tensor:
    """The third-order iteration of Razavi et al. (2014), for a matrix whose rows sum to 1."""
    identity = torch.eye(a.shape[3], dtype=a.dtype, device=a.device)
    z = a.mT / a.sum(2, keepdim=True).amax(3, keepdim=True)
    for _ in range(iterations):
        m = a @ z
        z = z @ (13 * identity - m @ (15 * identity - m @ (7 * identity - m))) / 4
    return z
