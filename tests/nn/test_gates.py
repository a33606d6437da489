import itertools

import pytest
import torch

from regard import RegardError
from regard.nn import CBAM, SqueezeExcite, record_gates
from tests.harness import equal, randomised
from tests.modules import batch_norm, module_equals, with_statistics


@pytest.mark.parametrize("space", [(3, 5), (2, 3, 4)], ids=str)
def test_squeeze_excite_follows_its_formula(space):
    module = randomised(SqueezeExcite(40))
    w1, b1, w2, b2 = module.parameters()

    def one(x):
        gate = torch.sigmoid(w2 @ torch.relu(w1 @ torch.stack([c.mean() for c in x]) + b1) + b2)
        return torch.stack([channel * share for channel, share in zip(x, gate, strict=True)])

    assert w1.shape == (2, 40)
    module_equals(module, lambda x: torch.stack([*map(one, x)]), torch.randn(3, 40, *space))


def test_cbam_follows_its_formula():
    module = with_statistics(randomised(CBAM(12, reduction=4)))
    (w1, w2), kernel = module.channel.parameters(), module.spatial.convolution.weight[0]

    def one(x):
        pooled = (torch.stack([pool(channel) for channel in x]) for pool in (torch.mean, torch.max))
        u = x * torch.sigmoid(sum(w2 @ torch.relu(w1 @ p) for p in pooled))[:, None, None]
        maps = torch.nn.functional.pad(torch.stack([u.mean(0), u.max(0).values]), [3] * 4)
        cells = itertools.product(range(4), range(5))
        sums = torch.stack([(maps[:, r : r + 7, c : c + 7] * kernel).sum() for r, c in cells])
        return u * torch.sigmoid(batch_norm(sums, module.spatial.norm)).view(4, 5)

    module_equals(module, lambda x: torch.stack([*map(one, x)]), torch.randn(2, 12, 4, 5))


def test_the_recorded_gates_are_those_applied_and_recording_ends():
    model, x = torch.nn.Sequential(SqueezeExcite(6), CBAM(6)), torch.randn(2, 6, 4, 5)
    with record_gates(model) as gates:
        y = model(x)
    model(x + 1)
    shapes = {"0.channel": (2, 6, 1, 1), "1.channel": (2, 6, 1, 1), "1.spatial": (2, 1, 4, 5)}
    assert {name: gate.shape for name, gate in gates.items()} == shapes
    equal(x * gates["0.channel"] * gates["1.channel"] * gates["1.spatial"], y)


@pytest.mark.parametrize("kind", [SqueezeExcite, CBAM])
def test_channels_that_come_last_are_refused(kind):
    with pytest.raises(RegardError, match=r"takes \[batch, 6, .*is \[2, 4, 5, 6\]"):
        kind(6)(torch.zeros(2, 4, 5, 6))
