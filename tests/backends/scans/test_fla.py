"""fla's kernels, held to the recurrence token by token."""

import ast
import re
import runpy
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch
from torch.nn.functional import normalize

import regard
from regard.backends.dispatch import watch_backends
from regard.backends.scans import fla, stepwise
from regard.core.scan import Scan
from tests.gpu import distance
from tests.harness import with_gradients

pytestmark = pytest.mark.skipif(not fla.INSTALLED, reason="fla-core is not installed")
each_recurrence = pytest.mark.parametrize(
    ("decay", "delta"), [(d, delta) for d in (None, "head", "channel") for delta in (False, True)]
)


def inputs(decay, delta, time=130, dim=16, value_dim=16, steepest=0.3):
    q, k = normalize(torch.randn(2, 3, 4, time, dim), dim=-1).bfloat16()
    given = {"q": q, "k": k, "v": torch.randn(3, 4, time, value_dim).bfloat16()}
    given["state"] = torch.randn(3, 4, dim, value_dim)
    if decay:
        given["log_decay"] = -steepest * torch.rand(3, 4, time, *[dim] * (decay == "channel"))
    return given | ({"beta": torch.rand(3, 4, time)} if delta else {})


def scanned(given, convert, **options):
    """The output and the last state, as one tensor; and the gradients."""

    def function(*tensors):
        out, state = regard.scan(**dict(zip(given, tensors, strict=True)), **options)
        return torch.cat([out.flatten().to(state.dtype), state.flatten()])

    tensors = [convert(x) for x in given.values()]
    return with_gradients(function, *tensors) if torch.is_grad_enabled() else [function(*tensors)]


def agrees(given, segments=None, compared=None):
    with watch_backends() as used:
        found = scanned(
            given, torch.Tensor.cuda, segments=segments if segments is None else segments.cuda()
        )
    assert used == {"fla"}
    assert all(x.isfinite().all() for x in found)
    with regard.use_backend("reference"):
        expected = scanned(given, torch.Tensor.double, segments=segments)
    errors = [distance([a], [b]) for a, b in zip(found, expected, strict=True)]
    assert max(errors[:compared]) < 2e-2, errors


def source_of(path):
    """fla is read and not imported, since that needs Triton."""
    return Path(find_spec("fla").submodule_search_locations[0], path)


def by_its_source(name):
    """Holds a call to the function's own signature and manual, and runs fla's plain form."""
    kind, family = (
        ("chunk", name[6:]) if name.startswith("chunk") else ("fused_recurrent", name[16:])
    )
    module = ast.parse(source_of(f"ops/{family}/{kind}.py").read_text("utf-8"))
    (function,) = (node for node in module.body if getattr(node, "name", None) == name)
    manual, names = ast.get_docstring(function), [each.arg for each in function.args.args]
    assert name in source_of(f"ops/{family}/__init__.py").read_text("utf-8")

    def call(**given):
        assert set(names[: -len(function.args.defaults)]) <= set(given) <= set(names)
        q, v = given["q"], given["v"]
        assert q.dtype == given["k"].dtype == v.dtype == torch.bfloat16
        sizes = dict(zip("BTHK", q.shape, strict=True), V=v.shape[3], N=len(q), HV=v.shape[2])
        for argument, x in given.items():
            if isinstance(x, torch.Tensor):
                axes = re.search(rf"^\s*{argument} \(.*?\[(\w+, [\w, ]+)\]", manual, re.M | re.S)[1]
                assert list(x.shape) == [sizes[axis] for axis in axes.split(", ")], argument
        g = given.get("gk", given.get("g"))
        g = torch.zeros(q.shape[:3]) if g is None else g
        g, beta = g.view(*q.shape[:3], -1).expand(q.shape), given.get("beta")
        form = "gla" if beta is None else "kda"
        plain = runpy.run_path(source_of(f"ops/{form}/naive.py"))[f"naive_recurrent_{form}"]
        scaled = q.float() * given["scale"] * q.shape[3] ** 0.5  # Its own scale is 1 / sqrt(K).
        rest = {name: given[name] for name in ("initial_state", "output_final_state")}
        return plain(scaled, given["k"], v, g, *([] if beta is None else [beta]), **rest)

    return call


@each_recurrence
@pytest.mark.parametrize("time", [1, 9])
def test_each_call_is_as_flas_source_wants_it_and_means_our_recurrence(
    decay, delta, time, monkeypatch
):
    monkeypatch.setattr(fla, "operations", by_its_source)
    given = inputs(decay, delta, time, dim=7, value_dim=20)
    if decay == "head":
        given["log_decay"] = given["log_decay"][..., None]
    scan = Scan(**given, resets=(torch.arange(time) == 4).expand(3, -1), scale=0.3)
    for found, expected in zip(fla.run(scan), stepwise.run(scan.widened()), strict=True):
        assert distance([found], [expected]) < 1e-2


def test_the_limits_that_we_keep_to_are_flas():
    assert f"assert K <= {fla._WIDEST}," in source_of("ops/common/chunk_delta_h.py").read_text(
        "utf-8"
    )
    refusal = "IS_NVIDIA_HOPPER and TRITON_ABOVE_3_4_0 and not TRITON_ABOVE_3_7_1"
    assert refusal in source_of("ops/common/chunk_o.py").read_text("utf-8")


@pytest.mark.pitfall("R1", "R2", "R4")
@pytest.mark.gpu
@each_recurrence
def test_a_scan_a_step_odd_widths_packing_and_steep_decay(decay, delta):
    """They are one test, since fla takes a minute to tune each recurrence."""
    agrees(inputs(decay, delta))
    with torch.no_grad():
        agrees(inputs(decay, delta, time=1))
    agrees(inputs(decay, delta, dim=7, value_dim=3))
    agrees(
        inputs(decay, delta),
        torch.bucketize(torch.arange(130), torch.tensor([4, 5, 75])).repeat(3, 1),
    )
    if decay:
        steep = inputs(decay, delta, steepest=100)
        steep["log_decay"][:, :, 70] = -torch.inf
        agrees(steep, compared=4)  # The decay's gradient is then smaller than the others' rounding.


@pytest.mark.pitfall("D7")
@pytest.mark.gpu
def test_a_second_derivative_is_refused():
    given = {name: x.cuda().requires_grad_() for name, x in inputs("channel", False).items()}
    with pytest.raises(regard.RegardError, match="no second derivative"):
        torch.autograd.grad(regard.scan(**given)[0].sum(), given["q"], create_graph=True)
