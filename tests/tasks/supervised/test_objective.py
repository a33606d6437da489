import pytest
import torch
from torch import nn

from regard.models.architecture import Scale
from regard.tasks.options import Options
from regard.tasks.supervised.examples import Batch, Dataset, Examples, digest, hash_of
from regard.tasks.supervised.objective import Objective
from regard.tasks.supervised.terms import Terms


class Numbered(Examples):
    def __init__(self, count, lengths=None):
        self.count, self._lengths = count, lengths

    def __len__(self):
        return self.count

    def batch(self, indices, training=False):
        return Batch((), indices)

    def hashes(self):
        return range(self.count)

    def lengths(self):
        return self._lengths


def objective_of(examples, **options):
    parts = dict.fromkeys(("train", "valid", "test"), examples)
    dataset = Dataset(
        name="",
        generated=True,
        **parts,
        fingerprint="",
        facts={},
        scale=Scale(),
        steps=9,
        batch_size=4,
    )
    return Objective(dataset, Terms.settle(Options(**options), dataset, ()))


@pytest.mark.parametrize("lengths", [None, torch.arange(10) % 3], ids=["even", "uneven"])
def test_each_pass_has_every_example_once_in_a_new_order(lengths):
    objective = objective_of(Numbered(10, lengths))
    first, second = (
        [objective.batch(step, 0).targets.tolist() for step in steps]
        for steps in ((0, 1, 2), (3, 4, 5))
    )
    assert sorted(n for batch in first for n in batch) == list(range(10))
    assert sorted(n for batch in second for n in batch) == list(range(10))
    assert sorted(map(len, first)) == [3, 3, 4]
    assert first != second


def test_a_batch_depends_only_on_the_step_and_the_seed():
    used, new = objective_of(Numbered(50)), objective_of(Numbered(50))
    seen = [used.batch(step, seed).targets for seed in (1, 0) for step in range(30)]
    assert torch.equal(new.batch(29, 0).targets, seen[-1])
    assert not torch.equal(seen[29], seen[-1])


def test_the_loss_of_labels_is_torchs():
    torch.manual_seed(0)
    logits, targets = torch.randn(6, 4), torch.randint(4, (6,))
    loss = objective_of(Numbered(6), label_smoothing=0.2).compare(logits, targets)
    for found, smoothing in ((loss.objective, 0.2), (loss.plain, 0.0)):
        wanted = nn.functional.cross_entropy(logits, targets, label_smoothing=smoothing)
        torch.testing.assert_close(found / loss.count, wanted)


def test_an_unknown_value_gives_no_gradient():
    forecasts = torch.zeros(1, 2, 1, requires_grad=True)
    loss = objective_of(Numbered(6)).compare(forecasts, torch.tensor([[[torch.nan], [3.0]]]))
    loss.objective.backward()
    assert (loss.count, float(loss.plain)) == (1, 9.0)
    assert forecasts.grad.flatten().tolist() == [0.0, -6.0]


def test_a_digest_tells_shapes_and_contents_apart():
    x = torch.arange(6)
    assert digest(x, ["a"]) == digest(x.clone(), ["a"])
    assert len({digest(x), digest(x.view(2, 3)), digest(x + 1), digest(x, "a")}) == 4
    assert torch.tensor([hash_of(n) for n in range(50)]).dtype == torch.int64
