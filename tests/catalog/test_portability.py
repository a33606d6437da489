"""Layers under PyTorch's tools. scripts/check_compile.py compiles every one in every way."""

import copy
import pickle
from functools import partial

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import regard
from tests.harness import equal
from tests.portable import CASES, MODULES

each_case = pytest.mark.parametrize("name", CASES)
# As in PyTorch, MultiheadAttention's padding is that of the keys, and says nothing of the queries.
PADDED = [n for n, c in CASES.items() if "key_mask" in c.options and n != "MultiheadAttention"]


def test_every_module_has_a_case():
    assert set(MODULES) == set(regard.nn.__all__) - {"record_gates"}


@each_case
def test_a_copy_and_a_state_dict_give_the_same_layer(name):
    case = CASES[name]
    module, inputs = case.make(), case.inputs(3, *case.options[:1])
    expected = case.outcome(module, *inputs)
    torch.manual_seed(2)
    other = case.make()
    other.load_state_dict(module.state_dict())
    for twin in (copy.deepcopy(module), pickle.loads(pickle.dumps(module)), other):
        equal(case.outcome(twin, *inputs), expected, 0)


@each_case
def test_a_layer_made_on_the_meta_device_gives_shapes_and_then_takes_weights(name):
    case = CASES[name]
    with torch.device("meta"), torch.no_grad():
        emptied, assigned = case.make(), case.make()
        x, options = case.inputs(3, *case.options[:1])
        on_meta = case.call(emptied, x, **options)
    module, inputs = case.make(), case.inputs(3, *case.options[:1])
    emptied.to_empty(device="cpu").load_state_dict(module.state_dict())
    assigned.load_state_dict(copy.deepcopy(module.state_dict()), assign=True)
    expected = case.outcome(module, *inputs)
    assert on_meta.is_meta and on_meta.shape == expected[0].shape
    for twin in (emptied, assigned):
        equal(case.outcome(twin, *inputs), expected, 0)


def drawn(make):
    """Its state if every random draw starts from one seed, so that their order does not show."""

    class Reseeding(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
            if torch.Tag.nondeterministic_seeded in operator.tags:
                torch.default_generator.manual_seed(0)
            return operator(*args, **kwargs or {})

    with Reseeding():
        return make().state_dict()


@each_case
def test_resetting_each_module_in_either_order_initialises_a_layer_from_the_meta_device(name):
    def reset(order):
        with torch.device("meta"):
            module = CASES[name].make()
        for tensor in module.to_empty(device="cpu").state_dict().values():
            tensor.fill_(7)
        for each in order(list(module.modules())):
            if hasattr(each, "reset_parameters"):
                each.reset_parameters()
        return module

    expected = drawn(CASES[name].make)
    for order in (iter, reversed):
        torch.testing.assert_close(drawn(partial(reset, order)), expected, rtol=0, atol=0)


@each_case
def test_autocast_gives_every_weight_a_finite_gradient(name):
    case = CASES[name]
    module, inputs = case.make(), case.inputs(3, *case.options[:1])
    exact, *_ = case.outcome(module, *inputs)
    with torch.autocast("cpu"):
        out, *gradients = case.outcome(module, *inputs)
    assert all(x.isfinite().all() for x in gradients)
    assert (out - exact).abs().median() < 3e-2 * exact.abs().max()


@pytest.mark.parametrize("name", PADDED)
@pytest.mark.pitfall("M2")
def test_nan_in_padding_reaches_no_gradient(name):
    case = CASES[name]
    module, (x, options) = case.make(), case.inputs(3, "key_mask")
    real = options["key_mask"][..., None]
    poison = torch.tensor([torch.nan, torch.inf])[:, None, None]
    found, expected = (case.outcome(module, x.where(real, fill), options) for fill in (poison, 0))
    found[1], expected[1] = found[1] * real, expected[1] * real  # A padded query has a gradient.
    equal(found, expected)


@pytest.mark.parametrize("name", ["MultiheadAttention", "PatchEmbedding", "SetPooling"])
def test_a_module_compiles_whole(name):
    CASES[name].check_compiled([(3, next(iter(CASES[name].options), None))], "eager")


def test_a_pattern_on_a_grid_compiles_for_padded_rows_and_still_checks_them():
    layer, (x, options) = CASES["axial"].make(), CASES["axial"].inputs(2, "key_mask")
    compiled = torch.compile(layer, fullgraph=True, backend="eager")
    equal(compiled(x, **options), layer(x, **options))
    with pytest.raises(RuntimeError, match="must fill its grid"):
        compiled(x, key_mask=options["key_mask"] | True)


def test_a_layer_whose_shapes_follow_its_segments_says_so():
    case = CASES["linformer"]
    with torch.device("meta"), pytest.raises(regard.RegardError, match="pad with key_mask"):
        case.outcome(case.make(), *case.inputs(3, "segments"))
    with pytest.raises(Exception, match="pad with key_mask"):
        case.check_compiled([(3, "segments")], "eager")


@each_case
def test_an_input_unlike_the_weights_is_refused_by_name(name):
    case = CASES[name]
    module, (x, _) = case.make(), case.inputs(3)
    if name in ("SeriesPatches", "location-based", "luong-dot", "parameter-free", "unprojected"):
        assert case.call(module, x.double()).dtype == torch.float64
        return
    for other, message in ((x.double(), "float64"), (x.long(), "int64"), (x.to("meta"), "meta")):
        with pytest.raises(regard.RegardError, match=message):
            case.call(module, other)
