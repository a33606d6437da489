"""Every entry as a layer on CUDA, held to the reference on the CPU in float64."""

import copy

import pytest
import torch

import regard
from regard.studies.conformance import check
from tests.catalogue import (
    ON_GRID,
    Subject,
    any_grid,  # noqa: F401
    each_cached_entry,
    each_entry,
    rate,
    small,
)
from tests.gpu import distance, never_waiting

pytestmark = [pytest.mark.gpu, pytest.mark.usefixtures("any_grid")]
each_precision = pytest.mark.parametrize("autocast", [False, True], ids=["float32", "bfloat16"])
DIM, TIME, PROMPT = 64, 64, 48


class Run:
    """An entry's layer and its inputs, on one device in one precision."""

    def __init__(self, subject, padded, device, dtype=torch.float32, autocast=False):
        self.subject, self.autocast = copy.deepcopy(subject), autocast
        self.layer = self.subject.layer.to(device, dtype)
        generator = torch.Generator().manual_seed(0)
        self.x, self.dout = (torch.randn(2, 3, TIME, DIM, generator=generator) / 3).to(
            device, dtype
        )
        real = torch.arange(TIME) >= torch.tensor([[5], [0], [0]])
        real[1, 20:23] = False
        self.real, self.rows = (
            real.to(device) if padded else None,
            torch.tensor([2, 0, 0]).to(device),
        )

    def __call__(self, x, source=None, **options):
        with torch.autocast(x.device.type, torch.bfloat16, enabled=self.autocast):
            return self.subject(x, source, **options)

    def meant(self, out, real):
        return out if real is None or self.subject.cross else out.where(real[..., None], 0)

    def train(self):
        """The output, the input's gradient, and those of the parameters."""
        x, learned = self.x.clone().requires_grad_(), list(self.layer.parameters())
        out = self.meant(self.layer_in_training(x), self.real)
        dout = self.dout[..., : out.shape[2]].to(out.dtype)
        dx, *rest = torch.autograd.grad(out, [x, *learned], dout, materialize_grads=True)
        return [[out], [dx], *([rest] if rest else [])]

    def layer_in_training(self, x):
        self.layer.train(self.layer.dropout > 0)
        return self(x, key_mask=self.real)

    @torch.no_grad()
    def prompt(self):
        self.subject.cross |= not self.layer.eval().causal
        cache, cross = self.layer.new_cache(), self.subject.cross
        real = self.real if cross or self.real is None else self.real[:, :PROMPT]
        return self.meant(self(self.x[:, :PROMPT], self.x, key_mask=real, cache=cache), real), cache

    @torch.no_grad()
    def steps(self, cache):
        return [self(x, self.x, cache=cache) for x in self.x[:, PROMPT:].split(1, dim=1)]

    def decode(self):
        first, cache = self.prompt()
        cache.reorder(self.rows)
        return [[first], self.steps(cache)]


def holds(work, subject, padded, autocast):
    """In bfloat16 a near tie may choose other keys, so the CPU's own error there is the measure."""
    with regard.use_backend("reference"):
        expected = work(Run(subject, padded, "cpu", torch.float64))
        rounded = work(Run(subject, padded, "cpu", autocast=True)) if autocast else expected
    found = work(Run(subject, padded, "cuda", autocast=autocast))
    for ours, narrow, exact in zip(found, rounded, expected, strict=True):
        assert all(x.is_cuda for x in ours)
        assert distance(ours, exact) < (2e-2 if autocast else 1e-4) + 3 * distance(narrow, exact)


@each_precision
@each_entry
def test_a_pass_and_its_gradients(name, autocast):
    holds(Run.train, Subject(name, dim=DIM), False, autocast)
    holds(Run.train, Subject(name, dim=DIM, dropout=rate(small(name), 0.2)), True, autocast)


@each_precision
@each_cached_entry
def test_a_prompt_a_reorder_and_steps(name, autocast):
    for padded in (False, True):
        holds(Run.decode, Subject(name, dim=DIM), padded, autocast)


@each_entry
def test_training_never_waits_for_the_gpu(name):
    """A padded grid does, as its shape follows from the number of real tokens."""
    for padded in (False, name not in ON_GRID):
        subject = Subject(name, dim=DIM, dropout=rate(small(name), 0.2 * padded))
        run = Run(subject, padded, "cuda", autocast=True)
        run.train()  # Compiling and tuning a kernel may wait.
        with never_waiting():
            run.train()


@each_cached_entry
def test_a_cached_step_never_waits_for_the_gpu(name):
    """A padded prefix-lm does, to refuse a row whose prefix came in pieces."""
    for padded in (False, name != "prefix-lm"):
        run = Run(Subject(name, dim=DIM), padded, "cuda", autocast=True)
        run.steps(run.prompt()[1])
        _, cache = run.prompt()
        with never_waiting():
            run.steps(cache)


@pytest.mark.parametrize("name", [entry.name for entry in regard.mechanisms()])
def test_the_conformance_suite(name):
    failed = [outcome for outcome in check(small(name), device="cuda") if outcome.passed is False]
    assert not failed
