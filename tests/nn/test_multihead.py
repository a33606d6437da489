import copy
import inspect
import pickle

import pytest
import torch
from torch import nn

import regard
from regard.backends.dispatch import watch_backends
from regard.nn import MultiheadAttention
from tests.harness import equal

BATCH, HEADS, DIM = 3, 2, 8
OPTIONS = [
    {},
    {"batch_first": True},
    {"bias": False},
    {"kdim": 5, "vdim": 7},
    {"add_bias_kv": True},
    {"add_zero_attn": True},
    {"add_bias_kv": True, "add_zero_attn": True, "vdim": 3, "batch_first": True},
]
each_option = pytest.mark.parametrize("options", OPTIONS, ids=lambda o: "-".join(o) or "plain")


def twins(**options):
    ours, theirs = (
        kind(DIM, HEADS, **options) for kind in (MultiheadAttention, nn.MultiheadAttention)
    )
    for parameter in theirs.parameters():
        nn.init.normal_(parameter, std=0.4)
    ours.load_state_dict(theirs.state_dict())
    return ours, theirs


def inputs(layer, queries=4, keys=6, batched=True):
    def one(time, dim):
        axes = (BATCH, time) if layer.batch_first else (time, BATCH)
        return torch.randn(*(axes if batched else [time]), dim, requires_grad=True)

    return one(queries, DIM), one(keys, layer.kdim), one(keys, layer.vdim)


def mask(kind, *shape):
    """Key 0 stays open, as PyTorch gives NaN for a row with no key."""
    blocked = (torch.rand(shape) < 0.4) & (torch.arange(shape[-1]) > 0)
    if kind is float:
        return torch.randn(shape).masked_fill(blocked, -torch.inf).requires_grad_()
    return blocked if kind is bool else None


def agree(ours, theirs, *x, **arguments):
    """In outputs, weights and every gradient."""
    given = [t for t in (*x, *arguments.values()) if getattr(t, "requires_grad", False)]

    def run(layer):
        out, weights = layer(*x, **arguments)
        loss = out.sin().sum() + (0 if weights is None else weights.square().sum())
        return out, weights, torch.autograd.grad(loss, [*given, *layer.parameters()])

    with regard.use_backend("native"):
        equal(run(ours), run(theirs))


def test_the_arguments_and_their_defaults_are_torchs():
    for method in ("__init__", "forward"):
        ours, theirs = (
            [(p.name, p.default) for p in inspect.signature(getattr(k, method)).parameters.values()]
            for k in (MultiheadAttention, nn.MultiheadAttention)
        )
        assert ours == theirs


@each_option
def test_one_seed_gives_torchs_state_dict_which_loads_either_way(options):
    layers = []
    for kind in (MultiheadAttention, nn.MultiheadAttention):
        torch.manual_seed(1)
        layers.append(kind(DIM, HEADS, **options))
    ours, theirs = layers
    equal(ours.state_dict(), theirs.state_dict(), 0)
    theirs.load_state_dict(ours.state_dict())
    ours.load_state_dict(theirs.state_dict())


@pytest.mark.filterwarnings("ignore:Support for mismatched")
@each_option
@pytest.mark.parametrize("batched", [True, False])
def test_it_equals_torchs_under_every_kind_of_mask(options, batched):
    ours, theirs = twins(**options)
    batch = [BATCH] if batched else []
    per_head = [HEADS * (BATCH if batched else 1)]
    for padding in (None, bool, float):
        for pairs, axes in (
            (None, []),
            (bool, []),
            (float, []),
            (bool, per_head),
            (float, per_head),
        ):
            masks = {
                "key_padding_mask": mask(padding, *batch, 6),
                "attn_mask": mask(pairs, *axes, 4, 6),
            }
            x = inputs(ours, batched=batched)
            agree(ours, theirs, *x, **masks, average_attn_weights=not axes)


@pytest.mark.parametrize("batch_first", [True, False])
def test_self_attention_without_weights_equals_torchs(batch_first):
    ours, theirs = twins(batch_first=batch_first)
    x = inputs(ours)[0]
    agree(ours, theirs, x, x, x, need_weights=False)
    assert ours(x, x, x)[0].is_contiguous()


@each_option
@pytest.mark.parametrize(("queries", "keys"), [(5, 5), (3, 5), (5, 3)])
def test_is_causal_aligns_as_torchs_does_and_needs_no_mask(options, queries, keys):
    ours, theirs = twins(**options)
    x, future = inputs(ours, queries, keys), torch.ones(queries, keys, dtype=torch.bool).triu(1)
    agree(ours, theirs, *x, attn_mask=future, is_causal=True)
    equal(ours(*x, is_causal=True), theirs(*x, attn_mask=future))


def test_a_row_with_no_key_gives_zeros_where_torchs_gives_nan():
    ours, theirs = twins(batch_first=True)
    x, padding = inputs(ours), (torch.arange(BATCH) == 1)[:, None].expand(-1, 6)
    assert theirs(*x, key_padding_mask=padding)[0][1].isnan().all()
    out, weights = ours(*x, key_padding_mask=padding)
    assert not weights[1].any()
    equal(out[1], ours.out_proj.bias.expand(4, -1))
    assert all(g.isfinite().all() for g in torch.autograd.grad(out.sum(), [*x, *ours.parameters()]))


def test_dropout_acts_in_training_only_and_the_weights_are_those_applied():
    ours, theirs = twins(dropout=0.5, batch_first=True, bias=False)
    x = inputs(ours)
    with regard.record(ours) as maps:
        out, weights = ours(*x, average_attn_weights=False)
    assert 0.3 < (weights == 0).float().mean() < 0.7
    v = (x[2] @ ours.in_proj_weight[2 * DIM :].T).unflatten(2, (HEADS, -1)).transpose(1, 2)
    equal(out, ours.out_proj((weights @ v).transpose(1, 2).flatten(2)))
    equal(maps[""], weights)
    agree(ours.eval(), theirs.eval(), *x)


def test_dtype_device_and_autocast_are_honoured():
    ours, theirs = twins(dtype=torch.float64)
    x = [t.double() for t in inputs(ours)]
    torch.testing.assert_close(ours(*x), theirs(*x))
    assert MultiheadAttention(DIM, HEADS, device="meta").in_proj_weight.is_meta
    ours, theirs = twins(add_bias_kv=True)
    x = inputs(ours)
    with torch.autocast("cpu", torch.bfloat16):
        out = ours(*x)[0]
    assert out.dtype == torch.bfloat16
    equal(out, theirs(*x)[0], 0.1)


def swapped(model):
    model = copy.deepcopy(model)
    for parent in list(model.modules()):
        for name, old in list(parent.named_children()):
            if isinstance(old, nn.MultiheadAttention):
                new = MultiheadAttention(DIM, HEADS, batch_first=old.batch_first)
                new.load_state_dict(old.state_dict())
                setattr(parent, name, new)
    return model


@pytest.mark.filterwarnings("ignore:.*nested.tensor")
@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("batch_first", [True, False])
def test_every_layer_of_a_torch_transformer_runs_it(training, batch_first):
    theirs = nn.Transformer(DIM, HEADS, 2, 1, 16, dropout=0.0, batch_first=batch_first)
    ours = swapped(theirs).train(training)
    target, source, _ = inputs(theirs.encoder.layers[0].self_attn)
    padding = torch.arange(6) >= torch.tensor([[6], [2], [4]])
    masks = {
        "tgt_mask": nn.Transformer.generate_square_subsequent_mask(4),
        "src_key_padding_mask": padding,
        "memory_key_padding_mask": padding,
    }
    with torch.set_grad_enabled(training), watch_backends() as used, regard.record(ours) as maps:
        equal(ours(source, target, **masks), theirs.train(training)(source, target, **masks))
    assert used == {"native"}
    assert {name: weights.shape[2:] for name, weights in maps.items()} == {
        "encoder.layers.0.self_attn": (6, 6),
        "encoder.layers.1.self_attn": (6, 6),
        "decoder.layers.0.self_attn": (4, 4),
        "decoder.layers.0.multihead_attn": (4, 6),
    }


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
@torch.no_grad()
def test_torchs_fused_encoder_layer_does_not_bypass_it_nor_a_copy(clone):
    theirs = nn.TransformerEncoderLayer(DIM, HEADS, 16, batch_first=True).eval()
    ours, x = clone(swapped(theirs)), torch.randn(BATCH, 5, DIM)
    with watch_backends() as used:
        equal(ours(x), theirs(x))
    assert used == {"native"}


@pytest.mark.filterwarnings("ignore:.*nested.tensor")
@torch.no_grad()
def test_a_nested_tensor_gives_torchs_output_and_weights():
    x = torch.nested.nested_tensor([torch.randn(2, DIM), torch.randn(5, DIM)])
    ours, theirs = twins(batch_first=True)
    (out, weights), expected = ours(x, x, x), theirs.eval()(x, x, x)
    equal((out.unbind(), weights), (expected[0].unbind(), expected[1]))
    with pytest.raises(regard.RegardError, match="nested tensor only"):
        ours(x, x, x, attn_mask=torch.zeros(5, 5))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"query": torch.zeros(4, DIM)}, r"all must be \[time, batch, dim\]"),
        ({"key": torch.zeros(6, BATCH, 5)}, "embed_dim, kdim and vdim"),
        ({"value": torch.zeros(5, BATCH, DIM)}, "key and value must agree"),
        ({"query": torch.zeros(4, 1, DIM)}, "batch_first=False"),
        ({"attn_mask": torch.zeros(BATCH, 4, 6)}, r"attn_mask .* need \[4, 6\] or \[6, 4, 6\]"),
        ({"key_padding_mask": torch.zeros(6, BATCH)}, r"key_padding_mask .* need \[3, 6\]"),
        ({"key_padding_mask": torch.zeros(BATCH, 6).long()}, "True = blocked"),
    ],
)
def test_bad_input_is_refused(change, message):
    layer = MultiheadAttention(DIM, HEADS)
    given = dict(zip(("query", "key", "value"), inputs(layer), strict=True))
    with pytest.raises(regard.RegardError, match=message):
        layer(**given | change)


def test_bad_settings_are_refused():
    with pytest.raises(regard.RegardError, match="cannot be split into 3 heads"):
        MultiheadAttention(DIM, 3)
    with pytest.raises(regard.RegardError, match="dropout"):
        MultiheadAttention(DIM, HEADS, dropout=2)
