"""A decoder's attention, folded into the kernel that takes its GRU through every step."""

from torch import Tensor

from regard.backends import dispatch, gru
from regard.cache.source import SourceCache
from regard.connectivity.roles import Cross
from regard.core.memory import Memory, claim
from regard.core.stages import Mixed
from regard.heads.unprojected import Unprojected
from regard.layers import checks
from regard.layers.attention import Attention
from regard.models.state import State
from regard.position.none import NoPosition
from regard.scoring.additive import Bahdanau, HiddenLayer

# Any other part may change the call in a way that the kernel does not know.
_PARTS = (Bahdanau, Unprojected, Cross, NoPosition)


class Folded:
    """Stands in for the layer's calls, and leaves its cache and its observers as they would."""

    contexts: Tensor  # [batch, time, dim], once the steps are read.

    def __init__(
        self, layer: Attention, context: Tensor, key_mask: Tensor, cache: SourceCache
    ) -> None:
        assert isinstance(layer.scorer, HiddenLayer)
        self._scorer, self._observers, self._cache = layer.scorer, layer.observers, cache
        # NaN in padding would reach the gradient of the keys' map.
        self._values = context.where(key_mask[..., None], 0)[:, None]
        self._keys, self._key_mask = self._scorer.key(self._values), key_mask
        claim(cache, layer)
        cache.write(Memory(self._keys, self._values, key_mask))

    def source(self, context_weight: Tensor) -> gru.Source:
        of_head = self._scorer.query_weight, self._scorer.vector
        query_weight, vector = (x.squeeze(0) for x in of_head)
        keys, values = self._keys.squeeze(1), self._values.squeeze(1)
        return gru.Source(query_weight, context_weight, keys, values, vector, self._key_mask)

    def read(self, steps: gru.Steps) -> Tensor:
        """Keeps the steps' contexts, and gives their states."""
        self.contexts, values = steps.contexts, self._values
        mixed = Mixed(steps.contexts[:, None], lambda: steps.weights[:, None], lambda w: w @ values)
        for observe in self._observers:
            observe(mixed, self._cache)
        return steps.states


def fold(layer: Attention | None, state: State) -> Folded | None:
    """None unless the layer is one head of additive attention, which has yet to read its source."""
    context, key_mask, cache = state.context, state.context_mask, state.caches["cross"]
    if layer is None or context is None or key_mask is None or not isinstance(cache, SourceCache):
        return None
    plain = (
        all(type(part) in _PARTS for part in layer.mechanism.spec.parts)
        and layer.projections.heads == 1
        and not (layer.training and layer.dropout)
        # Stages, such as inspect's, and hooks wait for calls.
        and not (layer.chain or layer._forward_hooks or layer._forward_pre_hooks)
        and not (layer._backward_hooks or layer._backward_pre_hooks)
    )
    if not plain or cache.filled or not context.numel() or not dispatch.admit_folded():
        return None
    checks.check_key_mask(key_mask, context, "context")
    return Folded(layer, context, key_mask, cache)
