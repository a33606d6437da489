from copy import deepcopy

import pytest

from regard.report.comparison import capacity
from regard.report.comparison.terminal import tables
from tests.report.comparison.test_terminal import flat
from tests.workbench import RECALL_MODELS

SOFTMAX, GRU, LINEAR = RECALL_MODELS


def with_accuracies(recalled, *by_model):
    results = deepcopy(dict(recalled))
    for model, accuracies in zip(results["models"], by_model, strict=True):
        for load, accuracy in zip(model["by_pairs"], accuracies, strict=True):
            load.update(accuracy=accuracy, low=accuracy, high=accuracy)
    return results


def test_the_findings_say_how_many_pairs_each_model_holds(recalled):
    assert capacity.findings(with_accuracies(recalled, (1, 0.99), (0.4, 1), (1, 0.9899))) == [
        f"{SOFTMAX} reaches 99% with every number of pairs tested, up to 4 pairs.",
        f"{LINEAR} reaches 99% with up to 2 pairs, and scores 98.9% with 4 pairs.",
        f"{GRU} scores 40.0% with 2 pairs, the fewest tested, where a guess among the example's "
        "values scores 50.0%.",
        f"From 6 tokens to 12, the state grows for {SOFTMAX} (768 B to 1.54 kB); it does not grow "
        f"for {GRU} (128 B) and {LINEAR} (576 B).",
    ]


def test_nothing_is_said_of_growth_when_the_examples_have_one_length(recalled):
    results = with_accuracies(recalled, (1, 1), (1, 1), (1, 1))
    results["models"][0]["by_pairs"][0]["length"] = 12
    assert len(capacity.findings(results)) == 1


def test_the_terminal_shows_accuracy_state_and_sweep(recalled):
    results = with_accuracies(recalled, (1, 0.75), (0.5, 0.25), (1, 1))
    run = results["runs"][1]
    run["lr"], run["sweep"][0]["valid_loss"], run["sweep"][1]["valid_loss"] = 0.001, 1.5, None
    text = flat(tables(results))
    assert f"{SOFTMAX} 1.000 0.750 768 B to 1.54 kB {GRU} 0.500 0.250 128 B" in text
    assert f"{GRU} 0 1.500* diverged" in text


@pytest.mark.parametrize("chart", [capacity.by_pairs, capacity.by_state])
def test_a_chart_draws_each_accuracy_and_state(recalled, chart, monkeypatch):
    monkeypatch.setattr(capacity.Sheet, "svg", lambda sheet: sheet.figure.axes[0].lines)
    accuracies = (1, 0.75), (0.6, 0.2), (0.9, 0.3)
    results = with_accuracies(recalled, *accuracies)
    drawn = {tuple(line.get_ydata()): list(line.get_xdata()) for line in chart(results)}
    for run, ys in zip(results["runs"], accuracies, strict=True):
        xs = run["state_bytes"] if chart is capacity.by_state else [2, 4]
        assert drawn[ys] == pytest.approx(xs, rel=0.02)
