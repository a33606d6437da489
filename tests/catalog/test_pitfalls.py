"""The faults of masks, caches and dtypes, looked for in every entry of the catalogue."""

import copy

import pytest
import torch

import regard
from regard.backends.dispatch import watch_backends
from regard.training.memory import PeakMemory
from tests.catalogue import (
    DIM,
    HEADS,
    PREFIX,
    STATEFUL,
    UNPAIRED,
    Subject,
    any_grid,  # noqa: F401
    each_cached_entry,
    each_entry,
    rate,
    tokens,
)
from tests.harness import equal, on, threads, weights_of, with_gradients

pytestmark = pytest.mark.usefixtures("any_grid")

# These need whole rows of scores.
TILED = {"entmax", "sparsemax", "stick-breaking", "talking-heads", "top-k"}
STEPPING = {"coverage", "location-sensitive", "monotonic"}
TILED |= {"local-p", *STEPPING}
TILED |= {"gat", "gatv2"}  # Their kernel follows edges, and these calls have none.


def equals_float64(subject, *inputs, tolerance=1e-4, **options):
    """Holds the layer on (x[, bias]) to the reference in float64, gradients too."""

    def run(x, bias=None):
        return subject(x, bias=bias, **options)

    found = with_gradients(run, *inputs)
    subject.layer.double()
    expected = with_gradients(run, *(x.double() for x in inputs))
    subject.layer.float()
    equal(found, expected, tolerance)
    return found


@pytest.mark.pitfall("M1")
@each_entry
def test_a_row_with_no_key_gives_what_zeros_give_and_no_nan(name):
    subject, x = Subject(name), tokens(9)
    mask = torch.ones(9, 9, dtype=torch.bool).index_fill(0, torch.tensor(2), False)
    options = {"mask": mask}
    if name in UNPAIRED:  # Its queries share their keys, so all have none.
        options = {"key_mask": mask[2].expand(2, -1)} if name in STATEFUL else {"mask": mask[2]}
    out, dx = equals_float64(subject, x, **options)
    projections = subject.layer.projections
    nothing = projections.merge(torch.zeros(2, projections.heads, 1, projections.value_dim))
    if name == "graph-transformer":
        nothing = nothing + subject.layer.stages[name].skip(x[:, 2:3])
    equal(out[:, 2:3], nothing, 1e-6)
    assert dx.isfinite().all()
    assert not weights_of(subject.layer, x, x if subject.cross else None, **options)[:, :, 2].any()


@pytest.mark.pitfall("M2")
@each_entry
@pytest.mark.parametrize("poison", [torch.nan, torch.inf])
@torch.no_grad()
def test_nan_in_padding_reaches_no_real_token(name, poison):
    subject, x, real = Subject(name), tokens(30), torch.rand(2, 30) < 0.7
    spoiled = torch.where(real[..., None], x, poison)
    found = subject(x if subject.cross else spoiled, spoiled, key_mask=real)
    equal(found[real], subject(x, key_mask=real)[real])


@pytest.mark.pitfall("M5", "M6")
@each_entry
@pytest.mark.parametrize("shape", [(0, 5), (2, 0), (2, 1), (1, 65)], ids=str)
def test_empty_single_and_partial_tiles(name, shape):
    x = torch.randn(*shape, DIM) / 3
    out, _ = equals_float64(Subject(name), x, key_mask=torch.ones(shape, dtype=torch.bool))
    assert out.shape == x.shape


@pytest.mark.pitfall("M8")
@each_entry
def test_huge_inputs_stay_finite(name):
    assert all(x.isfinite().all() for x in with_gradients(Subject(name), tokens(20) * 300))


@pytest.mark.pitfall("M9")
@each_entry
@pytest.mark.parametrize("shape", [(4, 1, 1, 4), (1, -1, 4, 4)], ids=str)
def test_a_mask_broadcasts_along_its_own_axes(name, shape):
    subject, x = Subject(name), tokens(4, batch=4)
    heads = subject.layer.projections.heads
    mask = torch.rand([heads if size < 0 else size for size in shape]) < 0.6
    if name in UNPAIRED:
        with pytest.raises(regard.RegardError, match="takes no mask"):
            subject(x, mask=mask.expand(4, heads, 4, 4))
        return
    equal(subject(x, mask=mask), subject(x, mask=mask.expand(4, heads, 4, 4).contiguous()))


@pytest.mark.pitfall("M11")
@each_entry
@pytest.mark.parametrize("option", ["mask", "key_mask", "window", "bias", "dropout"])
def test_each_option_takes_effect_on_the_fast_path_or_is_refused(name, option):
    bare = Subject(name)
    if option == "window" and name == "hybrid":  # The window goes to its softmax layers.
        assert "sliding-window" in str(Subject(name, "sliding-window(3)", depth=3).layer)
        return
    if option == "window" and (bare.cross or name in UNPAIRED):
        with pytest.raises(regard.RegardError, match="sliding-window"):
            Subject(name, "sliding-window(3)")
        return
    if option == "dropout" and name in STATEFUL:
        with pytest.raises(regard.RegardError, match="Leave out dropout="):
            Subject(name, dropout=0.5)
        return
    if option in ("mask", "bias") and name in UNPAIRED:
        pairs = torch.rand(20, 20)
        with pytest.raises(regard.RegardError, match=f"takes no {option}"):
            bare(tokens(20), **{option: pairs < 0.6 if option == "mask" else pairs})
        return
    more = "sliding-window(3)" if option == "window" else ""
    subject = Subject(name, more, dropout=rate(name, 0.5))
    subject.layer.train(option == "dropout").load_state_dict(bare.layer.state_dict())
    masks = {"mask": torch.rand(20, 20) < 0.6, "key_mask": torch.rand(2, 20) < 0.6}
    options = {option: masks[option]} if option in masks else {}
    inputs = [tokens(20), *[torch.randn(20, 20)] * (option == "bias")]

    with watch_backends() as used:
        subject(inputs[0], **options)
    out, *_ = equals_float64(subject, *inputs, **options)

    assert used == {"tiled" if name in TILED else "native"}
    assert not torch.allclose(out, bare(inputs[0]), atol=1e-3)


@pytest.mark.pitfall("M10", "D4")
@each_entry
def test_recording_changes_nothing_and_dropout_waits_for_training(name):
    subject, never, x = Subject(name, dropout=rate(name, 0.5)), Subject(name), tokens(20)
    never.layer.load_state_dict(subject.layer.state_dict())
    assert torch.equal(subject(x), never(x))
    subject.layer.train()
    with regard.record(subject.layer) as maps:
        recorded = subject(x)
    assert torch.equal(recorded, subject(x))
    assert maps[""].shape[2:] == (20, 20)


@pytest.mark.pitfall("M12")
@each_entry
def test_memory_for_training_grows_no_faster_than_length(monkeypatch, name):
    monkeypatch.setattr("regard.backends.tiled._NUMBERS", 2**16)
    subject, peaks = Subject(name), []
    for time in (72, 144) if name in STEPPING else (256, 512):
        with PeakMemory() as memory:
            with_gradients(subject, tokens(time, batch=1))
        peaks.append(memory.peak)
    assert peaks[1] < 2.5 * peaks[0]


@pytest.mark.pitfall("C1", "C2", "C3", "C4", "C5")
@each_cached_entry
@pytest.mark.parametrize("sizes", [[1] * 20, [7, 1, 12]], ids=["C1", "C2"])
@torch.no_grad()
def test_left_padded_prompts_decode_as_each_does_alone_and_survive_reordering(name, sizes):
    rounds = name == "quantized-kv"
    if rounds:  # It rounds nothing before its 34th token.
        sizes = sizes * 2
    if name == "prefix-lm":  # The first call holds the whole prefix of the most padded row.
        sizes = [6 + PREFIX, *sizes]
    subject, time, rows = Subject(name), sum(sizes), [2, 0, 0]
    subject.cross = not subject.layer.causal  # Any other cache holds a context.
    x, new = tokens(time, batch=3), tokens(3, batch=3)
    real, cache = torch.arange(time) >= torch.tensor([[6], [0], [2]]), subject.layer.new_cache()
    masks = [real] * len(sizes) if subject.cross else real.split(sizes, 1)
    for piece, mask in zip(x.split(sizes, 1), masks, strict=True):
        subject(piece, x, key_mask=mask, cache=cache)
    cache.reorder(rows)
    found = torch.cat([subject.layer(step, cache=cache) for step in new.split(1, 1)], 1)
    for n, row in enumerate(rows):
        queries = torch.cat([x[row] if subject.cross else x[row, real[row]], new[n]])
        # A cache that drops keys is held to the row alone in a cache of its own.
        alone = subject.layer.new_cache() if name == "h2o" else None
        expected = subject(queries[None], x[row, real[row]][None], cache=alone)[0, -3:]
        equal(found[n], expected, 2 / 255 if rounds else 1e-4)  # A step of 8 bits from -1 to 1.
        if rounds:
            assert (found[n] - expected).abs().max() > 1e-4


@pytest.mark.pitfall("D1", "D2")
@each_entry
def test_strided_and_expanded_inputs_equal_their_copies(name):
    subject, wide = Subject(name), torch.randn(1, 2 * DIM, 21) / 3
    x, mask = (
        wide.mT[:, 1:, ::2].expand(2, -1, -1),
        (torch.rand(20, 20) < 0.7).T.expand(2, 1, -1, -1),
    )
    mask = mask[:, :, :1] if name in UNPAIRED else mask
    before = wide.clone()
    option, mask = ("key_mask", mask[:, 0, 0]) if name in STATEFUL else ("mask", mask)
    found = with_gradients(lambda x: subject(x, **{option: mask}), x)
    copies = with_gradients(lambda x: subject(x, **{option: mask.contiguous()}), x.contiguous())
    equal(found, copies)
    assert torch.equal(wide, before)


@pytest.mark.pitfall("D3")
@each_entry
@pytest.mark.parametrize("how", ["bfloat16", "float16", "autocast"])
def test_low_precision_trains_and_decodes(name, how):
    subject, x = Subject(name), tokens(12)
    dtype = torch.float16 if how == "float16" else torch.bfloat16
    expected = subject(x)
    if how != "autocast":
        subject.layer.to(dtype)
        x = x.to(dtype)
    with torch.autocast("cpu", enabled=how == "autocast"):
        runs = with_gradients(subject, x)
        if subject.layer.causal or subject.cross:
            cache = subject.layer.new_cache()
            with torch.no_grad():
                steps = [subject(piece, x, cache=cache) for piece in x.split([10, 1, 1], 1)]
            runs.insert(1, torch.cat(steps, 1))
    *outs, dx = runs
    assert dx.isfinite().all()
    for out in outs:  # Rounding may swap a choice of keys in a few rows.
        assert out.dtype == dtype
        assert ((out - expected).abs().amax(-1) / expected.abs().max()).median() < 3e-2


@pytest.mark.pitfall("D7")
@each_entry
def test_second_derivatives_equal_the_references(name):
    subject, x = Subject(name), tokens(9)

    def penalty(x):
        (gradient,) = torch.autograd.grad(subject(x).square().mean(), x, create_graph=True)
        return gradient.norm()

    found = with_gradients(penalty, x)
    subject.layer.double()
    equal(found, with_gradients(penalty, x.double()), 1e-3)
    assert found[1].any()


@pytest.mark.pitfall("D5")
@each_entry
def test_threads_change_nothing(name):
    subject, x, runs = Subject(name, dropout=rate(name, 0.2)), tokens(70), []
    subject.layer.train()
    for count in (1, 3):
        with threads(count):
            runs.append(with_gradients(subject, x))
    equal(*runs)


@pytest.mark.pitfall("D10")
@each_entry
def test_it_compiles_whole(name):
    torch.compiler.reset()
    subject, x = Subject(name), tokens(5 if Subject(name).cross else 17)
    expected = with_gradients(subject, x)
    subject.layer = torch.compile(subject.layer, fullgraph=True, backend="eager")
    equal(with_gradients(subject, x), expected)


@pytest.mark.pitfall("D10")
@pytest.mark.parametrize("name", ["mamba2", "kimi-delta"])
def test_a_recurrent_layers_backward_compiles(name):
    torch.compiler.reset()
    subject, x = Subject(name), tokens(17)
    expected = with_gradients(subject, x)
    subject.layer = torch.compile(subject.layer, fullgraph=True, backend="aot_eager")
    equal(with_gradients(subject, x), expected)


@pytest.mark.pitfall("D3")
@pytest.mark.parametrize("name", sorted(STATEFUL))
def test_a_state_beyond_float16_gives_a_result_within_it(name):
    layer, x = regard.Attention(name, 64, 2, causal=True), 40 * torch.randn(1, 200, 64)
    with torch.autocast("cpu", torch.float16):
        assert layer(x).isfinite().all()


@each_entry
def test_the_bare_name_trains_and_its_resolved_spec_rebuilds_it(name):
    layer, x = regard.Attention(name, DIM, HEADS), [tokens(9)] * (1 + Subject(name).cross)
    rebuilt = regard.Attention(str(layer.mechanism.spec), DIM, HEADS)
    rebuilt.load_state_dict(layer.state_dict())
    with on("reference"):
        expected = copy.deepcopy(rebuilt).eval()(*x)
    equal(layer.eval()(*x), expected)
    with regard.extra_losses() as extra:
        loss = layer.train()(*(t.requires_grad_() for t in x)).square().sum()
    (loss if extra.total() is None else loss + extra.total().sum()).backward()
    assert all(p.grad is not None and p.grad.isfinite().all() for p in layer.parameters())
