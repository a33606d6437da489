import signal
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

import regard
from regard.backends import dispatch
from regard.backends.native import edges as kernel
from regard.core.call import Call
from regard.core.dropout import Dropout
from regard.core.edges import Edges
from regard.core.forms import Additive, Dot, Leaky
from regard.core.sight import Sight
from regard.training.memory import PeakMemory
from tests.edge_lists import directed
from tests.harness import each_kernel, equal, on, qkv, randomised, threads, with_gradients

SCORES = {"dot": lambda _: Dot(0.4), "additive": Additive, "leaky": partial(Leaky, slope=0.2)}
each_score = pytest.mark.parametrize("score", SCORES)


def results(backend, score, inputs, sight, **options):
    """The output with each row's log-sum-exp, and the gradients of q, k, v and the vector."""

    def run(q, k, v, vector):
        call = Call(q, k, v, SCORES[score](vector), sight, wants_lse=True)
        with on(backend):
            out, lse = dispatch.run(replace(call, **options))
        return torch.cat([out, lse.nan_to_num(neginf=0)[..., None]], dim=3)

    return with_gradients(run, *inputs)


def problem(queries=41, keys=53, dim=7, value_dim=5, kv_heads=2):
    inputs = (
        *qkv(queries, keys, kv_heads=kv_heads, dim=dim, value_dim=value_dim),
        torch.randn(4, dim),
    )
    return inputs, Sight(edges=Edges(directed(keys, queries), (keys, queries)))


@each_kernel
@each_score
@pytest.mark.parametrize(
    ("dim", "value_dim", "kv_heads"), [(1, 8, 4), (7, 1, 1), (16, 35, 2), (33, 3, 2)]
)
def test_the_kernel_equals_the_reference(backend, score, dim, value_dim, kv_heads):
    inputs, sight = problem(dim=dim, value_dim=value_dim, kv_heads=kv_heads)
    equal(results(backend, score, inputs, sight), results("reference", score, inputs, sight))


@each_kernel
@pytest.mark.parametrize("rate", [0.4, 1.0])
@pytest.mark.parametrize("dim", [1, 7])
def test_it_drops_the_same_weights_and_reads_no_padding(backend, rate, dim):
    (q, k, v, vector), sight = problem(dim=dim)
    sight, dropout = replace(sight, key_mask=torch.rand(2, 53) < 0.7), Dropout.draw(rate)
    sight.key_mask[:, 0] = False
    inputs = q, *(x.where(sight.key_mask[:, None, :, None], torch.nan) for x in (k, v)), vector
    found = results(backend, "leaky", inputs, sight, dropout=dropout)
    equal(found, results("reference", "leaky", inputs, sight, dropout=dropout))


def test_it_takes_any_strides():
    (q, k, v, vector), sight = problem()
    views = (
        q.mT.contiguous().mT,
        k[:1, :1].expand_as(k),
        v.repeat(1, 1, 2, 2)[:, :, ::2, 3:8],
        vector.T.contiguous().T,
    )
    equal(
        results("native", "additive", views, sight), results("reference", "additive", views, sight)
    )


@each_kernel
def test_huge_scores_keep_their_differences(backend):
    k = torch.tensor([-1e4] * 20 + [9999.0, 1e4]).view(1, 1, 22, 1)
    index = torch.stack([torch.arange(22), torch.zeros(22).long()])
    with on(backend):
        out = regard.attend(torch.ones(1, 1, 1, 1), k, torch.eye(22)[None, None], edges=index)
    equal(out.flatten(), k.flatten().softmax(0))


@each_kernel
def test_a_hub_keeps_its_precision(backend):
    count = 300_000
    index = torch.stack([torch.arange(count), torch.zeros(count).long()])
    one, many = torch.zeros(1, 1, 1, 1, requires_grad=True), torch.zeros(1, 1, count, 1)
    with on(backend):
        mean = regard.attend(one, many, many + 0.1, edges=index)
        told = regard.attend(many, one.detach(), one, edges=index.flip(0))
    (total,) = torch.autograd.grad(told, one, many + 0.1)
    assert_close([mean.item(), total.item()], [0.1, 0.1 * count], atol=0, rtol=1e-6)


@each_score
def test_no_bit_depends_on_the_number_of_threads(score):
    inputs, sight = problem(300, 400)
    run = partial(results, "native", score, inputs, sight, dropout=Dropout.draw(0.2))
    with threads(1):
        alone = run()
    with threads(3):
        assert_close(run(), alone, atol=0, rtol=0)


def test_a_pass_keeps_no_number_for_an_edge():
    layer, x, peaks = regard.Attention("gatv2", 16, 4), torch.randn(1, 200, 16), []
    for density in (0.01, 0.9):
        edges = Edges(directed(200, density=density), 200)
        layer(x, edges=edges)
        with PeakMemory() as memory:
            torch.autograd.grad(layer(x, edges=edges).sum(), list(layer.parameters()))
        peaks.append(memory.peak)
    assert peaks[0] == peaks[1]


def test_bfloat16_is_summed_in_float32():
    (q, k, v), index = (x.bfloat16() for x in qkv(30)), directed(30)
    wide = regard.attend(q.float(), k.float(), v.float(), edges=index)
    assert torch.equal(regard.attend(q, k, v, edges=index), wide.bfloat16())


@each_score
def test_second_derivatives_equal_the_references(score):
    inputs, sight = problem(9, 11)

    def penalty(backend, q, k, v, vector):
        with on(backend):
            out = dispatch.run(Call(q, k, v, SCORES[score](vector), sight)).out
        return torch.autograd.grad(out.square().sum(), k, create_graph=True)[0]

    found = with_gradients(partial(penalty, "native"), *inputs)
    equal(found, with_gradients(partial(penalty, "reference"), *inputs))


@pytest.mark.parametrize(
    ("spec", "options", "reason"),
    [
        ("sparsemax", {}, "only softmax"),
        ("soft-cap", {}, "no cap"),
        ("top-k", {}, "top-k"),
        ("alibi", {}, "no bias"),
        (None, {"bias": torch.zeros(5)}, "no bias"),
        (None, {"causal": True}, "no restriction"),
        (None, {"mask": torch.ones(5).bool()}, "no restriction"),
        ("sliding-window(2)", {}, "no restriction"),
    ],
)
def test_what_it_cannot_honour_it_declines(spec, options, reason):
    with on("native"), pytest.raises(regard.RegardError, match=reason):
        regard.attend(*qkv(5), spec, edges=directed(5), **options)


@pytest.mark.pitfall("D10")
def test_the_operators_pass_opcheck():
    inputs, sight = problem(9, 11, kv_heads=4)
    lists = sight.edges.starts, sight.edges.sources, None, None  # Backward reverses them itself.
    settings = None, torch.tensor(3), "leaky", 0.2, 0.1
    torch.library.opcheck(
        kernel.operator, (*(x.requires_grad_() for x in inputs), *lists, *settings)
    )
    torch.library.opcheck(torch.ops.regard.sort_edges.default, (*directed(9).repeat(1, 2), 9, 9))


@pytest.mark.parametrize("prepared", [False, True])
def test_a_layer_compiles_whole(prepared):
    layer = randomised(regard.Attention("gat", 8, 2))
    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
    for nodes in (9, 14):
        edges = Edges(directed(nodes), nodes) if prepared else directed(nodes)
        x = torch.randn(1, nodes, 8)
        equal(*(with_gradients(partial(each, edges=edges), x) for each in (compiled, layer)))


@pytest.mark.skipif(sys.platform != "linux", reason="other systems report the fault otherwise")
def test_no_access_outside_any_tensor():
    command = [sys.executable, "-m", "tests.backends.native.guarded_edges"]
    root = Path(__file__).parents[3]
    done = subprocess.run(command, capture_output=True, text=True, check=False, cwd=root)
    assert done.stdout.splitlines()[-1:] == ["overrun"], done.stderr
    assert done.returncode == -signal.SIGSEGV
