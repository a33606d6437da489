import math
from itertools import product

import pytest
import torch

from regard.decoding.beam import beam_search

END, START = 0, 9


class Toy:
    """A decoder whose rows are an input's number and the tokens so far."""

    def __init__(self, model, inputs):
        self.model, self.rows = model, [(n,) for n in inputs]

    def step(self, tokens):
        self.rows = [(*row, token) for row, token in zip(self.rows, tokens.tolist(), strict=True)]
        return torch.stack([self.model(row[0], row[2:]) for row in self.rows])

    def reorder(self, rows):
        self.rows = [self.rows[row] for row in rows]


def random_model(source, prefix):
    generator = torch.Generator().manual_seed(int("".join(map(str, (source + 1, *prefix)))))
    return (2 * torch.randn(4, generator=generator)).log_softmax(0)


def search(model, caps, beam, penalty=1.0, inputs=None):
    decoder = Toy(model, inputs or range(len(caps)))
    return beam_search(decoder, caps, start=START, end=END, beam=beam, length_penalty=penalty)


def exhaustive(source, cap, penalty):
    def score(tokens):
        log_p = sum(random_model(source, tokens[:n])[token] for n, token in enumerate(tokens))
        return float(log_p) / len(tokens) ** penalty

    bodies = [body for length in range(cap) for body in product([1, 2, 3], repeat=length)]
    return max((score((*body, END)), list(body)) for body in bodies)


@pytest.mark.parametrize("penalty", [0.0, 0.6, 1.0, 2.0])
def test_a_beam_with_room_for_everything_equals_exhaustive_search(penalty):
    caps = [4, 1, 3, 4, 2, 4]
    for source, found in enumerate(search(random_model, caps, 4**4, penalty)):
        score, tokens = exhaustive(source, caps[source], penalty)
        assert (found.tokens, found.ended) == (tokens, True)
        assert found.score == pytest.approx(score, abs=1e-5)


@pytest.mark.pitfall("G2")
def test_a_beam_of_one_is_greedy():
    for source, found in enumerate(search(random_model, [8] * 12, 1, 0.0)):
        tokens = ()
        while len(tokens) < 8 and (token := int(random_model(source, tokens).argmax())) != END:
            tokens += (token,)
        assert found.tokens == list(tokens)


@pytest.mark.pitfall("G2")
@pytest.mark.parametrize(("penalty", "tokens", "score"), [(1, [2] * 5, -0.25), (0, [1], -1.0)])
def test_a_hypothesis_that_ends_late_can_win(penalty, tokens, score):
    table = {(): {1: -0.5, 2: -0.6}, (1,): {END: -0.5}, (2,): {2: -0.6}, (2,) * 5: {END: 0.0}}

    def model(source, prefix):
        return torch.tensor([table.get(prefix, {2: -0.1}).get(n, -math.inf) for n in range(3)])

    (found,) = search(model, [20], 2, penalty)
    assert (found.tokens, found.score) == (tokens, pytest.approx(score))


@pytest.mark.pitfall("G3")
def test_a_model_that_never_ends_gives_its_best_at_each_cap():
    found = search(lambda *_: torch.tensor([0.0, 0.3, 0.7]).log(), [10, 3], 3)
    assert [(h.tokens, h.ended) for h in found] == [([2] * 10, False), ([2] * 3, False)]


@pytest.mark.pitfall("G1")
@pytest.mark.parametrize("beam", [2, 3, 7])
def test_an_input_gets_the_same_result_alone(beam):
    caps = [8, 2, 5, 8, 3, 6]
    alone = [search(random_model, [cap], beam, inputs=[n])[0] for n, cap in enumerate(caps)]
    assert search(random_model, caps, beam) == alone
