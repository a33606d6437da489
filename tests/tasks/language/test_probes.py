import pytest
import torch

from regard.data.stream import Stream
from regard.data.vocabulary import SMALLEST, Vocabulary
from regard.tasks.language.probes import influence, loss_by_position
from tests.workbench import language_model

BYTES = Vocabulary.of_characters([])


@pytest.fixture(scope="module")
def stream(text):
    return Stream.of([text.read_text("utf-8")[:300]], BYTES)


def test_every_position_scores_the_same_tokens(stream):
    """Once a convolution has its reach of 3 tokens, position can make no other difference."""
    model = language_model("conv(layers=1, kernel=3)", 16, SMALLEST)
    first, *rest = loss_by_position(model, stream)
    assert [(s["from"], s["to"]) for s in rest] == [(n, n + 1) for n in range(3, 64, 2)]
    tokens = torch.from_numpy(stream.tokens).long()
    logits = model.logits(model(tokens[None, :-1]))[0]
    expected = torch.nn.functional.cross_entropy(logits[64:], tokens[65:]).item()
    assert [s["loss"] for s in rest] == pytest.approx([expected] * 31, abs=1e-4)
    assert first["loss"] != pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(("name", "last"), [("gpt:learned", 16), ("gpt:learned(21)", 21)])
def test_loss_by_position_stops_where_a_learned_table_does(stream, name, last):
    assert loss_by_position(language_model(name, 16, SMALLEST), stream)[-1]["to"] == last


@pytest.mark.parametrize(
    ("name", "reach"),
    [
        ("conv(layers=2, kernel=3)", 5),
        ("gpt:rope + sliding-window(4)", 7),
        ("gpt", 16),
        ("gru", 16),
    ],
)
def test_influence_ends_at_a_models_reach(stream, name, reach):
    found = influence(language_model(name, 16, SMALLEST), stream)
    assert [value > 0 for value in found] == [True] * reach + [False] * (16 - reach)


def test_neither_probe_looks_across_documents():
    stream, model = Stream.of(["abcd"] * 50, BYTES), language_model("gpt", 8, SMALLEST)
    assert len(influence(model, stream)) == loss_by_position(model, stream)[-1]["to"] == 5
