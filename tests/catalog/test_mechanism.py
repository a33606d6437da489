import pytest
import torch

import regard
from regard import RegardError
from regard.catalog.assembly import assemble
from regard.catalog.specs import as_spec
from tests.harness import LAYER_NAMES, layer_of, qkv

DECODERS = ["stick-breaking", "forgetting", "moba", "native-sparse", "deepseek-sparse", "h2o"]
WHOLE_ROWS = ["sparsemax", "entmax", "top-k", "talking-heads", "stick-breaking", "h2o"]


@pytest.mark.parametrize(
    ("spec", "default", "names"),
    [
        (None, None, "scaled-dot multi-head"),
        ("bahdanau", None, "bahdanau unprojected"),
        ("bahdanau + multi-head", None, "bahdanau multi-head"),
        (None, "bahdanau", "bahdanau unprojected"),
        ("cosine", "bahdanau", "cosine multi-head"),
        ("bahdanau", "multi-head + sinusoidal", "bahdanau multi-head sinusoidal"),
        ("rope", "sinusoidal", "scaled-dot multi-head rope"),
        ("none", "sinusoidal", "scaled-dot multi-head none"),
        ("sliding-window", "causal", "scaled-dot multi-head sliding-window causal"),
        ("talking-heads", "multi-query", "scaled-dot multi-query talking-heads"),
        ("latent", "multi-head + rope", "scaled-dot latent"),
        ("streaming-llm", "learned", "scaled-dot multi-head streaming-llm rope"),
        ("full", "causal + sliding-window", "scaled-dot multi-head full sliding-window"),
    ],
)
def test_named_parts_override_defaults_axis_by_axis(spec, default, names):
    mechanism = assemble(as_spec(spec), as_spec(default))
    assert [part.name for part in mechanism.spec.parts] == names.split()
    assert assemble(as_spec(str(mechanism.spec))) == mechanism


@pytest.mark.parametrize(
    "spec",
    [
        "cosine + bahdanau",
        "causal + cross",
        "multi-head + unprojected",
        "rope + rope",
        "learned + sinusoidal",
        "rope + none",
        "rope + cross",
        "sliding-window + cross",
        "alibi + alibi",
        "alibi + none",
        "softmax + sparsemax",
        "cosine + qk-norm",
        "paged + quantized-kv",
        *(f"{name} + {role}" for name in DECODERS for role in ("cross", "full")),
        *(f"{name} + causal" for name in ("lsh", "bigbird", "deberta", "coverage")),
        *(f"{name} + cross" for name in ("alibi", "t5-bias", "shaw", "chunked", "latent")),
        *(f"latent + {name}" for name in ("rope", "rope-scaling", "qk-norm", "grouped-query")),
        *(f"{pieces} + {name}" for pieces in ("flash", "split-kv") for name in WHOLE_ROWS),
        *(f"learned-sinks + {name}" for name in ("sparsemax", "sigmoid", "stick-breaking")),
        *(f"streaming-llm + {name}" for name in ("learned", "sinusoidal")),
        "prefix-lm + moba",
        "cross-layer + forgetting",
    ],
)
def test_parts_that_cannot_combine_are_both_named(spec):
    first, second = spec.split(" + ")
    with pytest.raises(RegardError, match=f"{first}.*{second}.*: "):
        assemble(as_spec(spec))


@pytest.mark.parametrize("name", ["sinusoidal", "learned"])
def test_embedded_positions_need_a_model(name):
    with pytest.raises(RegardError, match=f"transformer:{name}"):
        layer_of(name)
    with pytest.raises(RegardError, match=f"transformer:{name}"):
        regard.attend(*qkv(3), name)


@pytest.mark.parametrize(
    "entry",
    [entry for entry in regard.mechanisms() if entry.name in LAYER_NAMES and not entry.cross],
    ids=lambda entry: entry.name,
)
def test_an_entry_that_declares_no_cross_attention_refuses_a_context(entry):
    blamed = "kimi-delta" if entry.name == "hybrid" else entry.name  # A bare layer is its first.
    with pytest.raises(RegardError, match=blamed):
        layer_of(entry.name)(torch.randn(2, 3, 16), torch.randn(2, 5, 16))


@pytest.mark.parametrize(
    ("spec", "causal"), [("forgetting", False), ("prefix-lm", False), ("deberta", True)]
)
def test_a_part_settles_its_layers_direction_and_refuses_the_other(spec, causal):
    assert layer_of(spec).causal != causal
    with pytest.raises(RegardError, match=f"{spec}.*Leave out causal={causal}"):
        layer_of(spec, causal=causal)
