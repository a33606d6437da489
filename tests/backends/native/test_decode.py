import mmap
import sys
from dataclasses import replace
from unittest import mock

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import regard
from regard.backends import dispatch, reference
from regard.backends.native import decode, decode_launch
from regard.core.call import Call
from regard.core.forms import Dot
from regard.core.packed import Quantized, dense
from regard.core.sight import Sight
from regard.core.terms import ByOffset
from regard.parts import ALiBi, SlidingWindow
from tests.backends.native.stored import FORMS
from tests.harness import (
    KERNELS,
    each_kernel,
    equal,
    in_chunks,
    layer_of,
    on,
    plain,
    qkv,
    threads,
    with_gradients,
)

DTYPES = list(decode_launch.NUMBERS)
SPLIT = 512  # kSplitKeys in csrc/decode.cpp.


def spy():
    return mock.patch.object(decode_launch, "step", wraps=decode_launch.step)


def call_of(q, k, v, key_mask=None, mask=None, **options):
    return Call(q, k, v, Dot(q.shape[3] ** -0.5), Sight(True, key_mask, mask), **options)


def decoded(backend, call):
    with on(backend), spy() as step:
        result = dispatch.run(call)
    step.assert_called_once()
    return result


def exactly(x):
    return dense(replace(x, exact=x.exact.double()) if isinstance(x, Quantized) else x).double()


def equals_reference(backend, call):
    """With a float32 query nothing is rounded, whatever the keys and values are kept as."""
    found = decoded(backend, call)
    wide = replace(call, q=call.q.double(), keys=exactly(call.keys), values=exactly(call.values))
    equal(found, reference.run(wide), 2e-5)
    return found.out


@pytest.mark.pitfall("M5", "M6", "M7", "D1")
@each_kernel
@pytest.mark.parametrize("dtype", DTYPES, ids=str)
@pytest.mark.parametrize("form", FORMS)
def test_every_form_is_read_where_it_lies(backend, form, dtype):
    for keys, dim, value_dim in [(0, 8, 8), (1, 1, 1), (37, 7, 3), (SPLIT + 70, 33, 80)]:
        k, v = (FORMS[form](2, 2, keys, width, dtype=dtype) for width in (dim, value_dim))
        call = call_of(torch.randn(2, 6, 1, dim), k, v, wants_lse=True)
        with mock.patch("regard.core.call.dense", side_effect=AssertionError):
            decoded(backend, call)
        equals_reference(backend, call)


@pytest.mark.pitfall("M9", "M11")
@each_kernel
@settings(max_examples=50)
@given(
    keys=st.integers(0, 70) | st.integers(SPLIT - 2, 3 * SPLIT),
    dim=st.integers(1, 70),
    value_dim=st.integers(1, 130),
    kv_heads=st.integers(1, 3),
    group=st.integers(1, 9),
    forms=st.tuples(*[st.sampled_from(list(FORMS))] * 2),
    dtype=st.sampled_from(DTYPES),
    density=st.sampled_from([0.02, 0.7]),
    options=st.sets(st.sampled_from(["key_mask", "mask", "bias", "cap", "sinks", "wants_lse"])),
    axes=st.tuples(*[st.booleans()] * 3),
)
def test_any_step_equals_the_reference(
    backend, keys, dim, value_dim, kv_heads, group, forms, dtype, density, options, axes
):
    torch.manual_seed(0)
    heads = kv_heads * group
    k = FORMS[forms[0]](2, kv_heads, keys, dim, dtype=dtype)
    v = FORMS[forms[1]](2, kv_heads, keys, value_dim, dtype=dtype)
    shape = [size if kept else 1 for size, kept in zip((2, heads, keys), axes, strict=True)]
    every = {
        "key_mask": (torch.rand(keys, 2) < density).T,
        "mask": torch.rand(shape)[:, :, None] < density,
        "bias": torch.randn(shape[::-1]).permute(2, 1, 0)[:, :, None],
        "cap": 1.5,
        "sinks": torch.randn(heads),
        "wants_lse": "sinks" not in options,
    }
    chosen = {name: every[name] for name in options}
    equals_reference(backend, call_of(torch.randn(2, heads, 1, dim), k, v, **chosen))


@each_kernel
def test_values_may_be_the_first_channels_of_the_keys(backend):
    q, k, _ = qkv(1, SPLIT + 9, heads=16, kv_heads=1, dim=72)
    equals_reference(backend, call_of(q, k, k[..., :60]))


@pytest.mark.pitfall("D1", "D2")
@each_kernel
def test_channels_may_be_strided_and_heads_expanded(backend):
    q, k, v = qkv(1, 40, kv_heads=1, dim=16)
    k, v = k[..., ::2].expand(2, 2, 40, 8), v[:1].expand(2, 2, 40, 5)
    equals_reference(backend, call_of(q[..., ::2], k, v))


@each_kernel
@pytest.mark.parametrize("dtype", DTYPES[1:], ids=str)
def test_every_16_bit_number_is_widened_exactly(backend, dtype):
    v = torch.arange(-(2**15), 2**15).short().view(dtype).view(1, 1, 1, -1)
    one = torch.ones(1, 1, 1, 1)
    out = decoded(backend, call_of(one, one, v)).out
    # Only the subnormals of float32 itself are flushed to zero.
    torch.testing.assert_close(out, v.float(), rtol=0, atol=2**-126, equal_nan=True)


@pytest.mark.pitfall("D3")
@each_kernel
@pytest.mark.parametrize("dtype", DTYPES[1:], ids=str)
def test_16_bit_inputs_are_summed_in_float32(backend, dtype):
    v = torch.ones(1, 1, 4096, 8, dtype=dtype)
    out = decoded(backend, call_of(v[:, :, :1] * 0, v, v)).out
    assert out.dtype == dtype
    assert (out == 1).all()


@pytest.mark.pitfall("M1", "M2")
@each_kernel
@pytest.mark.parametrize("junk", [torch.nan, torch.inf])
@pytest.mark.parametrize("keys", [40, 2 * SPLIT + 40])
@pytest.mark.parametrize("option", ["key_mask", "mask", "bias"])
def test_masked_keys_do_not_leak_and_an_empty_row_gives_zeros(backend, option, keys, junk):
    q, k, v = qkv(1, keys, kv_heads=2)
    real = torch.rand(2, keys) < 0.5
    real[0], real[1, : keys // 2] = False, False
    q[0], k.transpose(1, 2)[~real], v.transpose(1, 2)[~real] = junk, junk, junk
    mask = real[:, None, None]
    hiding = {"key_mask": real, "mask": mask, "bias": mask.float().log()}[option]
    out = equals_reference(backend, call_of(q, k, v, wants_lse=True, **{option: hiding}))
    assert not out[0].any()


@each_kernel
def test_a_nan_reaches_only_the_heads_of_a_group_that_see_it(backend):
    q, k, v = qkv(1, 9, batch=1, kv_heads=1)
    k[:, :, 2], v[:, :, 3] = torch.nan, torch.nan
    mask = torch.ones(1, 4, 1, 9, dtype=torch.bool)
    mask[:, 1:, :, 2], mask[:, :3, :, 3] = False, False
    out = decoded(backend, call_of(q, k, v, mask=mask)).out
    assert out[:, [0, 3]].isnan().all()
    equal(out[:, 1:3], plain(q, k.nan_to_num(), v.nan_to_num(), mask=mask)[:, 1:3])


@pytest.mark.pitfall("M8")
@each_kernel
@pytest.mark.parametrize("gap", [1, SPLIT])
def test_huge_scores_keep_their_weights(backend, gap):
    q, k, v = torch.ones(1, 1, 1, 1), torch.zeros(1, 1, 3 * gap, 1), torch.zeros(1, 1, 3 * gap, 3)
    k[0, 0, ::gap, 0], v[0, 0, ::gap] = torch.tensor([9999, -10000, 10000.0]), torch.eye(3)
    equal(decoded(backend, call_of(q, k, v)).out.flatten(), torch.tensor([0.269, 0, 0.731]), 1e-3)
    k[0, 0, gap], only = -1e30, torch.arange(3 * gap)[None] == gap
    equal(decoded(backend, call_of(q, k, v, only)).out.flatten(), torch.eye(3)[1])


@each_kernel
@pytest.mark.parametrize("cap", [0.1, 4.0, 50.0, 1e6])
def test_a_cap_of_any_size_is_exact(backend, cap):
    equals_reference(backend, call_of(*qkv(1, 70), cap=cap))


@each_kernel
@pytest.mark.parametrize("keys", [SPLIT, 5 * SPLIT + 1])
def test_neither_threads_nor_the_batch_change_a_bit(backend, keys):
    q, k, v = qkv(1, keys, batch=3, heads=8, kv_heads=2, dim=24)
    with threads(1):
        alone = equals_reference(backend, call_of(q, k, v))
    for count in (2, 3, 5):
        with threads(count):
            equal(decoded(backend, call_of(q, k, v)).out, alone, 0)
    equal(decoded(backend, call_of(q[1:2], k[1:2], v[1:2])).out, alone[1:2], 0)


@pytest.mark.pitfall("D8")
@pytest.mark.skipif(sys.platform != "linux", reason="it reserves 4 GiB of address space")
def test_offsets_past_2_to_the_31():
    stride, no_reserve = 2**31 + 64, 0x4000
    pages = mmap.mmap(-1, 2 * (stride + 24), flags=mmap.MAP_PRIVATE | no_reserve)
    k = torch.frombuffer(pages, dtype=torch.bfloat16).as_strided((2, 1, 3, 8), (stride, 0, 8, 1))
    k.copy_(torch.randn(k.shape))
    for backend in KERNELS:
        equals_reference(backend, call_of(torch.randn(2, 2, 1, 8), k, k))


@pytest.mark.pitfall("M5")
@pytest.mark.parametrize("shape", [(0, 4, 8, 5), (2, 0, 8, 5), (2, 4, 0, 5), (2, 4, 8, 0)], ids=str)
def test_an_empty_axis_gives_the_right_shape(shape):
    batch, heads, dim, value_dim = shape
    x = qkv(1, 3, batch=batch, heads=heads, kv_heads=2, dim=dim, value_dim=value_dim)
    equal(regard.attend(*x), plain(*x, scale=None if dim else 1))


@pytest.mark.pitfall("C1", "C3", "C5")
@pytest.mark.parametrize(
    "spec",
    [
        "scaled-dot",
        "grouped-query(kv_heads=2) + rope",
        "sliding-window(3) + alibi",
        "dilated(3, rate=2) + t5-bias",
        "latent",
        "learned-sinks + soft-cap(2)",
        "forgetting",
        "differential",
    ],
)
def test_each_step_of_a_decoding_layer_reaches_the_kernel(spec):
    layer, x = layer_of(spec, dim=32, heads=4, causal=True), torch.randn(2, 12, 32)
    real = torch.arange(12) >= torch.tensor([[0], [3]])
    with torch.no_grad():
        with on("reference"):
            whole = layer(x, key_mask=real)
        with spy() as step, dispatch.watch_backends() as used:
            found = in_chunks(layer, x, [1] * 12, layer.new_cache(), real)
    assert step.call_count == 12
    assert used == {"native"}
    equal(found[real], whole[real])


def test_a_step_of_cross_attention_reaches_the_kernel():
    layer, x, source = layer_of(None), torch.randn(2, 2, 16), torch.randn(2, 7, 16)
    real, cache = torch.arange(7) < torch.tensor([[7], [4]]), layer.new_cache()
    with torch.no_grad(), spy() as step:
        found = [layer(token, source, key_mask=real, cache=cache) for token in x.split(1, 1)]
    assert step.call_count == 2
    equal(torch.cat(found, 1), layer(x, source, key_mask=real))


def test_split_kv_merges_the_kernels_sums():
    x = qkv(1, 20)
    with spy() as step:
        equal(regard.attend(*x, "split-kv(3)"), plain(*x))
    assert step.call_count == 3


def test_a_bias_of_minus_infinity_hides_a_key_whose_term_is_nan():
    q, k, v = qkv(1, 3)
    bias = torch.tensor([[[[0.5, -torch.inf, 0]]]])
    terms = (lambda tile: torch.tensor([1, torch.nan, 2]), lambda tile: torch.eye(4, 3)[:, None])
    with torch.no_grad():
        equals_reference("native", call_of(q, k, v, bias=bias, terms=terms))


@pytest.mark.parametrize("learned", ["q", "keys", "values", "bias", "sinks", "terms"])
def test_it_leaves_a_call_that_wants_any_gradient(learned):
    call = call_of(*qkv(1, 9), bias=torch.randn(1, 1, 1, 9), sinks=torch.randn(4))
    assert decode.takes(call)
    if learned == "terms":
        call = call.adding(lambda tile: torch.ones(9, requires_grad=True))
    else:
        getattr(call, learned).requires_grad_()
    assert dispatch.run(call).out.requires_grad
    with torch.no_grad():
        assert decode.takes(call)


@pytest.mark.pitfall("M11")
def test_it_leaves_what_it_cannot_compute():
    x = qkv(1, 9)
    with spy() as step:
        regard.attend(*qkv(2, 9))
        regard.attend(*x, dropout=0.5)
        regard.attend(*(tensor.double() for tensor in x))
        regard.attend(*(tensor.to("meta") for tensor in x))
        equal(with_gradients(regard.attend, *x), with_gradients(plain, *x))
        equal(torch.func.jvp(regard.attend, x, x), torch.func.jvp(plain, x, x))
        with torch.no_grad():
            for spec in ("sparsemax", "sigmoid", "top-k(2)", "talking-heads", "bahdanau"):
                layer_of(spec)(torch.randn(2, 1, 16))
    step.assert_not_called()


@pytest.mark.pitfall("D10")
@pytest.mark.parametrize("form", ["paged", "4-bit-along-time"])
def test_the_operator_passes_opcheck_and_equals_the_direct_call(form):
    q, k = torch.randn(2, 4, 1, 8), FORMS[form](2, 2, 48, 8, dtype=torch.float32)
    for part in decode.flatten(k)[0]:  # opcheck takes NaN for a changed input.
        part.nan_to_num_()
    mask, bias, sinks = torch.rand(2, 1, 1, 48) < 0.8, torch.randn(1, 4, 1, 48), q[:1, :, :, :1]
    rest = (mask, bias, sinks, 0.3, 2.0, True)
    arguments = (q, *decode.flatten(k), *decode.flatten(k), *rest)
    equal(decode.operator(*arguments), decode_launch.step(q, k, k, *rest), 0)
    assert set(torch.library.opcheck(decode.operator, arguments).values()) == {"SUCCESS"}


@pytest.mark.pitfall("D10")
@pytest.mark.parametrize("form", ["contiguous", "paged", "2-bit-along-channels"])
def test_a_step_compiles_whole(form):

    def attend(q, k, key_mask):
        return dispatch.run(call_of(q, k, k, key_mask)).out

    torch.compiler.reset()
    compiled = torch.compile(attend, fullgraph=True, backend="aot_eager")
    for keys in (17, 33):
        k = FORMS[form](2, 2, keys, 8, dtype=torch.float32)
        x = torch.randn(2, 4, 1, 8), k, torch.rand(2, keys) < 0.8
        with spy() as step:
            found = compiled(*x)
        step.assert_called_once()
        equal(found, attend(*x), 0)


@pytest.mark.pitfall("D10")
def test_attend_compiles_whole_with_a_pattern_and_a_term():

    def attend(*x):
        return regard.attend(*x, SlidingWindow(5) + ALiBi())

    x = qkv(1, 17)
    with torch.no_grad(), spy() as step:
        equal(torch.compile(attend, fullgraph=True, backend="aot_eager")(*x), attend(*x), 0)
    assert step.call_count == 2


@each_kernel
@pytest.mark.parametrize("shape", [(1, 4, 1, 7), (2, 1, 1, 1), (2, 4, 1, 99)])
@pytest.mark.parametrize("rows", [1, 2])
@torch.no_grad()
def test_a_table_by_offset_is_read_at_each_keys_position(backend, shape, rows):
    q, k, v = qkv(1, 40, kv_heads=2)
    keys = torch.randint(3, (rows, 80)).cumsum(1)[:, ::2]  # With gaps, repeats and a stride.
    sight = Sight(False, torch.rand(2, 40) < 0.8, None, (), keys[:, 30:31], keys)
    call = Call(
        q, k, v, Dot(0.3), sight, terms=(ByOffset(torch.randn(shape[::-1]).permute(3, 2, 1, 0)),)
    )
    assert decode._by_offset(call)[0] is not None
    equals_reference(backend, call)
