import pytest

import regard
from regard.catalog.specs import as_spec
from regard.models.names import resolve
from regard.models.swap import swapped

LLAMA = "gpt(dim=16):grouped-query(2) + rope(base=99)"


def swap(model, spec):
    task = "language" if model.startswith(("gpt", "conv")) else "translation"
    return swapped(resolve(model, task=task).sized(), as_spec(spec))


@pytest.mark.parametrize("spec", ["sliding-window(4)", "streaming-llm", "h2o", "quantized-kv(4)"])
def test_a_swap_keeps_the_rest_of_the_mechanism(spec):
    expected = resolve(f"{LLAMA} + {spec}", task="language").sized()
    assert set(swap(LLAMA, spec).attention.parts) == set(expected.attention.parts)


def test_a_swap_goes_to_the_self_attention_sites_that_accept_it():
    for spec, sites in {"h2o": [False, True, False], "sliding-window": [True, True, False]}.items():
        found = swap("transformer(dim=16):t5-bias", spec)
        assert [spec in str(site) for site in (found.encoder, found.decoder, found.cross)] == sites


@pytest.mark.parametrize(
    ("model", "spec", "message"),
    [
        (LLAMA, "multi-head", "changes the shape of"),
        (LLAMA, "qk-norm", "needs new weights"),
        (LLAMA, "bigbird", "cannot take"),
        ("gpt(dim=16):learned", "rope", "has no use for"),
        ("gpt(dim=16):learned", "streaming-llm", "trained with learned positions"),
        ("conv", "h2o", "no attention"),
    ],
)
def test_a_mechanism_that_the_weights_do_not_fit_is_refused(model, spec, message):
    with pytest.raises(regard.RegardError, match=message):
        swap(model, spec)


def test_a_swap_that_replaces_a_trained_part_says_so():
    with pytest.warns(regard.RegardWarning, match=r"replaces scaled-dot\(scale=1\)"):
        swap("transformer(dim=16):scaled-dot(1)", "scaled-dot + sliding-window")
