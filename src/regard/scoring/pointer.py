"""Attention whose weights are themselves the prediction."""

from dataclasses import dataclass
from typing import final

from torch import Tensor

from regard.core.call import Call
from regard.core.parts import Part
from regard.core.precision import widened
from regard.core.stages import Attend, Mixed, Order, Scene, Stage, Staged
from regard.heads.talking_heads import TalkingHeads
from regard.scoring.additive import Bahdanau
from regard.scoring.differential import Differential
from regard.scoring.stepping import frugally, is_long


@final
@dataclass(frozen=True)
class Pointer(Staged, Stage):
    """P(word) = p P_vocab(word) + (1 - p) * the sum of a_j over the positions that hold the word.

    A translator mixes the two, with p = sigmoid(w . [c; z; input] + b). The layer returns c, and
    leaves a in `cache.state["pointer"]`: [batch, query, key], the mean over the heads, with its
    gradient. Vinyals, Fortunato and Jaitly (2015), "Pointer Networks", arXiv:1506.03134; See, Liu
    and Manning (2017), "Get To The Point", section 2.2, arXiv:1704.04368.
    """

    name = "pointer"
    axis = "scoring"
    paper = "Vinyals et al. 2015; See et al. 2017"
    uses = "cross"
    order = Order.OUTPUT
    whole_sequence = "its weights over the source are the prediction"

    def implies(self) -> tuple[Part, ...]:
        return (Bahdanau(),)

    def conflict(self, other: Part) -> str | None:
        if isinstance(other, Differential | TalkingHeads):
            return f"pointer reads the weights as probabilities, and {other.name}'s may be negative"
        return None

    def needs_layer(self) -> str:
        return "leaves its weights in a layer's cache"

    def mix(self, call: Call, scene: Scene, attend: Attend) -> Mixed:
        mixed = attend(call)

        def pointed() -> Tensor:
            return mixed.weights().mean(1, dtype=widened(call.q.dtype))

        if scene.cache is not None:
            scene.cache.state[self.name] = frugally(pointed) if is_long(call) else pointed()
        return mixed
