"""The memory that a model needs to train and to decode."""

import copy

import torch

from regard.data.vocabulary import START
from regard.models.translator import Translator
from regard.tasks.translation.objective import TranslationObjective
from regard.training.memory import PeakMemory
from regard.training.recipe import Recipe
from regard.training.trainer import backpropagate

_CACHED_TOKENS = 50


def peak_memory(network: Translator, objective: TranslationObjective, recipe: Recipe) -> int:
    """Bytes of live tensors in a step on the batch of median length, with Adam's two moments."""
    network = copy.deepcopy(network).train()
    network.zero_grad()
    with torch.random.fork_rng(devices=[]), PeakMemory() as memory:
        backpropagate(network, objective, objective.median_batch(), recipe)
    return memory.peak + 3 * sum(weight.nbytes for weight in network.parameters())


@torch.no_grad()
def cache_bytes(network: Translator) -> int:
    """Bytes that the decoder holds for one sentence, after 50 source and 50 target tokens."""
    tokens = torch.full((1, min(_CACHED_TOKENS, network.longest or _CACHED_TOKENS)), START)
    state = network.encode(tokens, torch.ones_like(tokens, dtype=torch.bool))
    network.decode(tokens, state)
    return state.nbytes
