"""How a hybrid shares out layers, parts and defaults."""

import pytest

import regard
from regard.catalog.assembly import assemble
from regard.catalog.specs import as_spec
from regard.models.architecture import Scale
from regard.models.names import resolve
from regard.parts import GLA, Hybrid, RoPE, SlidingWindow


def names(mechanism):
    return {part.name for part in mechanism.spec.parts} - {
        "scaled-dot",
        "multi-head",
        "causal",
        "none",
    }


def layers_of(model):
    network = resolve(model, Scale(dim=16, layers=4), "language").build(11)
    return [names(block.attention.mechanism) for block in network.decoder.blocks]


def test_each_spec_takes_the_defaults_and_the_parts_beside_it_that_it_can():
    found = layers_of("gpt:hybrid(gla, scaled-dot, ratio=1) + sliding-window(4) + gated-output")
    assert found == [{"gla", "gated-output"}, {"sliding-window", "gated-output", "rope"}] * 2


def test_a_rotation_beside_the_hybrid_goes_to_the_spec_that_needs_positions():
    assert layers_of("gpt:hybrid(gla, scaled-dot, 1) + rope-scaling")[:2] == [
        {"gla"},
        {"rope-scaling"},
    ]
    assert layers_of("gpt:hybrid(gla, mamba2, 1) + rope")[:2] == [
        {"gla", "rope"},
        {"mamba2", "rope"},
    ]


@pytest.mark.parametrize(("layers", "softmax"), [(2, [1]), (3, [2]), (4, [3]), (9, [3, 7])])
def test_the_default_ratio_is_three_or_leaves_the_last_layer_to_softmax(layers, softmax):
    found = layers_of(f"gpt(layers={layers}):hybrid")
    assert found == [{"latent" if n in softmax else "kimi-delta"} for n in range(layers)]


def test_the_default_takes_no_positions_from_a_model():
    assert assemble(resolve("gpt(preset=gpt2):hybrid", task="language").attention).embedded is None


def test_hybrids_nest_and_repeat_with_their_period():
    mechanism = assemble(as_spec("hybrid(hybrid(gla, mamba2, 1), rope, ratio=3)"))
    cycle = ["gla", "mamba2", "gla", "rope", "mamba2", "gla", "mamba2", "rope"]
    assert mechanism.period == len(cycle)
    assert [names(mechanism.at(depth)) for depth in range(16)] == [{name} for name in cycle] * 2


def test_cross_layer_counts_only_the_layers_of_its_own_spec():
    mechanism = assemble(as_spec("hybrid(gla, cross-layer, ratio=1)"))
    assert [mechanism.borrows(depth) for depth in range(6)] == [
        None,
        False,
        None,
        True,
        None,
        False,
    ]


@pytest.mark.parametrize(
    "model", ["gpt:hybrid + learned", "gpt:hybrid(retention, rope-scaling)", "transformer:hybrid"]
)
def test_a_resolved_model_resolves_to_itself(model):
    task = "language" if model.startswith("gpt") else "translation"
    resolved = resolve(model, task=task).sized()
    assert resolve(str(resolved), task=task).sized() == resolved


def test_the_typed_twin_equals_the_text():
    typed = Hybrid(GLA(), RoPE() + SlidingWindow(8), 2)
    assert (typed,) == as_spec("hybrid(gla, rope + sliding-window(8), ratio=2)").parts


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("gpt(layers=1):hybrid", "at least 2 layers"),
        ("gpt(layers=3):hybrid(ratio=3)", "or set ratio=2"),
        ("gpt:hybrid(ratio=0)", "ratio must be a whole number"),
        ("gpt:hybrid(ratio=1000)", "127 or less"),
        ("gpt:hybrid(gla, nystrom)", "no role in common"),
        ("gpt:hybrid(gla, mamba2) + alibi", "Neither spec of hybrid can take alibi"),
        ("gpt:hybrid + rope", r"latent\(position=rope\)"),
        ("gpt:hybrid + grouped-query", "one head layout"),
        ("gpt:hybrid(cross-layer, cross-layer)", "Only one spec"),
        ("gpt:hybrid(learned, sinusoidal)", "one position embedding"),
        ("gpt:hybrid + hybrid", "one hybrid"),
        ("gpt:hybrid(3)", "must be a spec"),
    ],
)
def test_what_cannot_alternate_is_refused(model, message):
    with pytest.raises(regard.RegardError, match=message):
        layers_of(model)
