from collections import defaultdict

import pytest

from regard.report.comparison import classes, horizon
from regard.report.sheet import Sheet
from tests.report.comparison.test_terminal import flat


def labels(*accuracies, counts=None):
    return [
        {"label": f"c{n}", "count": count, "accuracy": a, "low": a - 0.1, "high": a}
        for n, (a, count) in enumerate(zip(accuracies, counts or [9] * 99, strict=False))
    ]


def stretches(*errors):
    return [
        {"from": 2 * n + 1, "to": 2 * n + 2, "mse": e, "low": e - 0.1, "high": e + 0.1}
        for n, e in enumerate(errors)
    ]


def results(key, first, second):
    models = [{"model": "a", "seeds": [0], key: first}, {"model": "b", "seeds": [0], key: second}]
    run = {"parameters": 1, "steps": 1, "seconds": 1, "backends": [], "cost": defaultdict(int)}
    return {
        "task": "sentiment" if key == "by_class" else "forecast",
        "data": {"name": "made up", "generated": False},
        "models": models,
        "runs": [run | {"model": name} for name in "ab"],
    }


def test_of_many_classes_the_largest_are_shown_in_their_order_and_the_rest_counted():
    every = labels(*[0.5] * 23, counts=[5, 1, 2, 3, *range(10, 29)])
    assert [c["label"] for c in classes.largest(every)] == ["c0", *(f"c{n}" for n in range(4, 23))]
    assert "and 3 more" in flat(classes.own_table({"by_class": every}))


def test_the_terminal_has_a_row_for_each_model():
    (table,) = classes.tables(results("by_class", labels(0.5, 1), labels(0.25, 0.75)))
    assert "a 0.500 1.000 b 0.250 0.750" in flat(table)
    (table,) = horizon.tables(results("by_horizon", stretches(0.5, 1), stretches(0.25, 2)))
    assert "a 0.500 1.000 b 0.250 2.000" in flat(table)


@pytest.mark.parametrize(
    ("chart", "key", "make", "axis"),
    [(classes.chart, "by_class", labels, 0), (horizon.chart, "by_horizon", stretches, 1)],
)
def test_a_chart_draws_each_score(chart, key, make, axis, monkeypatch):
    monkeypatch.setattr(Sheet, "svg", lambda sheet: sheet.figure.axes[0].lines)
    lines = chart(results(key, make(0.5, 1), make(0.25, 0.75)))
    assert {(0.5, 1), (0.25, 0.75)} <= {tuple(line.get_data()[axis]) for line in lines}
