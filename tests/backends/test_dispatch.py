from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from regard import RegardError, attend, use_backend
from regard.backends.dispatch import watch_backends
from tests.harness import layer_of, qkv


def served(to=torch.float32, **options):
    with watch_backends() as used:
        attend(*(x.to(to) for x in qkv(5)), **options)
    (name,) = used
    return name


def test_each_call_goes_to_the_first_backend_that_takes_it():
    assert served() == served(torch.bfloat16) == served(dropout=0.1) == "native"
    assert served(torch.float64) == "reference"
    assert served("meta") == "sdpa"
    assert served("meta", dropout=0.1) == served(spec="sparsemax") == "tiled"


def test_use_backend_nests_and_ends_on_an_error():
    with use_backend("sdpa"):
        with pytest.raises(RegardError), use_backend("reference"):
            attend(*qkv(5), "no-such-name")
        assert served() == "sdpa"
    assert served() == "native"


def test_use_backend_holds_for_one_thread():
    with use_backend("reference"), ThreadPoolExecutor(1) as pool:
        assert pool.submit(served).result() == "native"
        assert served() == "reference"


@pytest.mark.parametrize(
    ("backend", "options", "reason"),
    [
        ("native", {"to": torch.float64}, "float64"),
        ("native", {"to": "meta"}, "runs on the CPU"),
        ("sdpa", {"dropout": 0.1}, "dropped"),
        ("sdpa", {"to": torch.float64}, "float64"),
    ],
)
def test_a_forced_backend_says_why_it_cannot_serve(backend, options, reason):
    with use_backend(backend), pytest.raises(RegardError, match=f"{backend} backend.*{reason}"):
        served(**options)


@pytest.mark.parametrize("spec", ["causal", "sliding-window(2)"])
def test_a_second_derivative_through_sdpa_names_the_backend_that_has_one(spec):
    def gradient(backend):
        with use_backend(backend):
            return torch.autograd.grad(attend(x, x, x, spec).sin().sum(), x, create_graph=True)[0]

    x = torch.randn(1, 2, 5, 8, requires_grad=True)
    first, expected = gradient("sdpa"), gradient("tiled")
    torch.testing.assert_close(first, expected)
    expected.sum().backward()
    with pytest.raises(RegardError, match=r"no second derivative.*tiled"):
        first.sum().backward()


def test_sdpa_declines_the_additive_score():
    with use_backend("sdpa"), pytest.raises(RegardError, match="dot-product"):
        layer_of("bahdanau")(torch.randn(2, 3, 16))


def test_an_unknown_backend_gets_the_nearest():
    with pytest.raises(RegardError, match="Did you mean native"), use_backend("nativ"):
        pass


def test_an_outer_watcher_sees_what_an_inner_one_does():
    with watch_backends() as used:
        served()
        served(torch.float64)
    assert used == {"native", "reference"}


def test_a_compiled_function_follows_use_backend():
    torch.compiler.reset()
    compiled, x = torch.compile(attend, fullgraph=True, backend="aot_eager"), qkv(5)
    for name in ("native", "reference", "native"):
        with use_backend(name), watch_backends() as used:
            compiled(*x)
        assert used == {name}


@pytest.mark.parametrize(("time", "backend"), [(100, "sdpa"), (5000, "tiled")])
def test_off_the_cpu_a_long_pattern_is_never_written_out_as_a_mask(time, backend):
    x = torch.empty(1, 1, time, 4, device="meta")
    with watch_backends() as used:
        attend(x, x, x, "sliding-window(8)")
    assert used == {backend}


@pytest.mark.parametrize("learner", [None, 0, 1, 2])
def test_a_plain_step_equals_the_reference_and_keeps_any_gradient(learner):
    x = [t.requires_grad_(n == learner) for n, t in enumerate(qkv(1, 9, kv_heads=2))]
    with watch_backends() as used:
        out = attend(*x, causal=True)
    with use_backend("reference"), watch_backends() as forced:
        torch.testing.assert_close(out, attend(*x))
    assert (used, forced) == ({"native"}, {"reference"})
    assert out.requires_grad == (learner is not None)


def test_a_plain_step_follows_autocast_and_forward_derivatives():
    q, k, v = qkv(1, 9)
    with torch.autocast("cpu"):
        assert attend(q, k, v).dtype == torch.bfloat16
    _, tangent = torch.func.jvp(lambda v: attend(q, k, v), (v,), (v,))
    torch.testing.assert_close(tangent, attend(q, k, v))
