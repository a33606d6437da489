"""The weight that a classifier's decision gave each word."""

from collections.abc import Sequence

import torch
from torch import Tensor

from regard.models.text.classifier import Classifier
from regard.models.text.encoder import Encoder
from regard.report.inspect.findings import Decision, Map, Tokens

POOLING, READING = "pooling", "reading"  # The sites where learned vectors read the text.
_MIXED = (
    " By then a word's vector has taken in other words, so this shows where the model looked, and "
    "does not prove why it decided."
)


@torch.no_grad()
def decision(
    network: Classifier, labels: Sequence[str], ids: Tensor, tokens: Tokens, maps: Sequence[Map]
) -> Decision | None:
    """From the attention nearest to the label; or with none, from each word's term in the logits.

    A recurrent or a convolutional model has neither.
    """
    if (evidence := network.evidence(ids)) is not None:
        first, second = network(ids[None])[0].topk(2).indices.tolist()
        meaning = (
            f"What each word adds to the log-odds of “{labels[first]}” against “{labels[second]}”. "
            "This model has no attention: its decision is the sum of these and a constant."
        )
        return _by_word(evidence[:, first] - evidence[:, second], tokens, meaning, shares=False)
    if not maps or not isinstance(network, Encoder):
        return None
    last = {each.site: each for each in maps}
    chosen = last.get(READING) or last.get(POOLING) or maps[-1]
    weights = chosen.weights.mean(0)
    if chosen.site == READING:
        meaning = "The weight that the latents give each word as they read the text, as their mean"
    elif chosen.site == POOLING:
        meaning = "The weight of each word in the attention that pools the text for the decision"
    elif network.pooling == "first":
        weights = weights[:1]
        meaning = (
            f"The weight that {tokens.labels[0]}, which decides, gives each word in the last layer"
        )
    else:
        meaning = "The weight that each word gets in the last layer, as the mean over all queries"
    heads = len(chosen.weights)
    meaning += f", with {heads} heads averaged." if heads > 1 else "."
    meaning += _MIXED * (chosen is not maps[0])
    return _by_word(weights.mean(0), tokens, meaning, shares=not chosen.implied)


def _by_word(weights: Tensor, tokens: Tokens, meaning: str, shares: bool) -> Decision:
    sums = torch.zeros(len(tokens.words)).index_add(
        0, torch.tensor(tokens.word_of), weights.float().cpu()
    )
    pieces = " A word has the sum over its pieces." * (len(tokens.words) < len(tokens.labels))
    return Decision(tokens.words, sums, meaning + pieces, shares)
