import pytest
import torch

import regard
from regard import RegardError
from regard.core.parts import Spec
from regard.models.architecture import Scale
from regard.models.names import count_parameters, match_parameters, resolve
from regard.tasks.translation.objective import TranslationObjective
from tests.catalogue import ON_GRID
from tests.harness import ARRANGEMENTS
from tests.workbench import BYTES, MODELS, TINY, VOCABULARY, sentences

pytestmark = pytest.mark.filterwarnings("ignore:.*is its position scheme")

NAMES = [entry.name for entry in regard.mechanisms()]
CROSS = [e.name for e in regard.mechanisms() if e.cross and e.name not in ARRANGEMENTS]
EMBEDDED = ["sinusoidal", "learned"]
NO_SITE = ["prefix-lm", *(e.name for e in regard.mechanisms() if e.part.uses == "cross")]
NO_SITE = sorted({*NO_SITE, *ARRANGEMENTS, *ON_GRID})
ACCEPTED = [
    *(f"{cell}:{name}" for cell in ("rnn", "gru", "lstm") for name in CROSS),
    *(f"transformer:{name}" for name in NAMES if name not in NO_SITE),
    *(f"transformer(cross={name})" for name in CROSS if name not in EMBEDDED),
]
REFUSED = [
    *((f"gru:{name}", name) for name in NAMES if name not in CROSS),
    *((f"transformer(cross={n})", n) for n in NAMES if n not in CROSS or n in EMBEDDED),
    *((f"transformer:{name}", name) for name in NO_SITE),
]


@pytest.mark.parametrize("name", ACCEPTED)
def test_a_step_with_any_catalogue_name_reaches_every_weight_and_lowers_the_loss(name):
    network = resolve(name, TINY).build(VOCABULARY)
    examples = [([3, 4, 5, 6], [7, 8]), ([9, 10], [11, 12, 13])]
    objective = TranslationObjective(examples, [], 64, 0, 0.1, BYTES)

    def loss():
        torch.manual_seed(1)  # Some mechanisms add noise in training.
        return objective.loss(network, objective.batch(0, 0)).objective

    (before := loss()).backward()
    assert [n for n, x in network.named_parameters() if x.grad is None] == []
    torch.optim.SGD(network.parameters(), 1e-4).step()
    assert loss() < before


@pytest.mark.parametrize(("name", "part"), REFUSED)
def test_a_name_that_a_model_cannot_take_is_refused_by_name(name, part):
    with pytest.raises(RegardError, match=part):
        resolve(name, TINY)


@pytest.mark.parametrize("name", sorted({*ACCEPTED, *MODELS, "transformer(preset=base)"}))
def test_a_resolved_name_gives_the_same_model_under_other_defaults(name):
    resolved = resolve(name, TINY)
    again = resolve(str(resolved), Scale(64, 5, 0.3))
    assert unordered(again) == unordered(resolved)


def unordered(settings):
    return {k: set(v.parts) if isinstance(v, Spec) else v for k, v in vars(settings).items()}


def test_one_model_has_one_resolved_name():
    """`compare` finds twins by it."""
    resolved = {str(resolve(name, TINY)) for name in ACCEPTED}
    assert {str(resolve(name)) for name in resolved} == resolved
    assert str(resolve("transformer:sinusoidal")) == str(resolve("transformer"))


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("transfomer", "Did you mean transformer"),
        ("gru:badanau", "Did you mean bahdanau"),
        ("gru(dims=8)", "Did you mean dim"),
        ("bahdanau", "gru:bahdanau"),
        ("gru(dim=16", "Cannot read"),
    ],
)
def test_a_misspelt_model_gets_advice(name, advice):
    with pytest.raises(RegardError, match=advice):
        resolve(name)


@pytest.mark.parametrize("name", ["lstm", "gru:scaled-dot", "transformer", "transformer:rope"])
@pytest.mark.parametrize("wanted", [40_000, 55_000, 70_000])
def test_a_matched_model_runs_and_has_about_the_wanted_size(name, wanted):
    matched = match_parameters(resolve(name, TINY), 300, wanted)
    network = matched.build(300)
    size = sum(weight.numel() for weight in network.parameters())
    assert size == count_parameters(matched, 300) == pytest.approx(wanted, rel=0.2)
    assert network(*sentences(3), sentences(2)[0]).isfinite().all()


@pytest.mark.parametrize(
    ("name", "task"),
    [
        *(("gpt", "language"), ("encoder", "sentiment"), ("graph", "graph")),
        *(("forecaster", "forecast"), ("vit", "image"), ("cnn", "video")),
    ],
)
def test_a_second_spec_for_one_site_is_refused_and_not_dropped(name, task):
    with pytest.raises(RegardError, match=f"{name} has two specs"):
        resolve(f"{name}(attention=cosine):scaled-dot", task=task)
