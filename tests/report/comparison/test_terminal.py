import io

import pytest
from rich.cells import cell_len
from rich.console import Console

from regard.report.comparison.terminal import evaluation, tables

LONG = "transformer(layers=2, dim=128, heads=4):rope+sliding-window(16)"


def printed(renderable):
    file = io.StringIO()
    Console(file=file, width=80, color_system=None).print(renderable, crop=False)
    assert max(map(cell_len, file.getvalue().splitlines())) <= 80
    return file.getvalue()


def flat(renderable):
    return " ".join(printed(renderable).split())


def test_a_comparison_shows_scores_lengths_and_differences(make_up):
    text = flat(tables(make_up()))
    assert "made-up English-French (generated)" in text
    assert "gru 612,480 1,000 35 s 37.3 35.7–38.9 68.6" in text
    assert "gru 78.0 48.4 30.0 18.6 11.5" in text
    assert "(sentences) 240 210 180 150 120" in text
    assert "gru:bahdanau minus transformer +0.4 −0.6 to +1.4 0.410 no" in text
    assert "gru +62.7 +61.7 to +63.7 0.002 yes" in text
    assert "One seed only" in text
    assert "nrefs:1|case:mixed|eff:no|tok:13a|smooth:exp|version:2.5.1" in text


def test_long_names_and_large_numbers_fit_80_columns_whole(make_up):
    results = make_up([LONG, LONG.replace("16", "32")], buckets=7, seeds=3)
    for run in results["runs"]:
        run |= {"parameters": 1_063_082_496, "steps": 1_000_000, "seconds": 7000}
    assert printed(tables(results)).count(LONG) == 3  # Once in each table.
    assert f"{LONG} 1,063,082,496 1,000,000 116.7 min 28.3 ±0.8 26.7–29.9 64.1" in flat(
        tables(results)
    )


def test_a_name_wider_than_the_terminal_is_folded(make_up):
    name = "x" * 70 + "y" * 70
    assert name in printed(tables(make_up([name]))).replace("\n", "")


@pytest.mark.parametrize("name", ["[bold]a[/bold]", "[/oops]", ":smile:", "漢字"])
def test_names_are_not_markup(name, make_up):
    results = make_up([name, "gru"])
    results["data"]["name"] = name
    assert printed(tables(results)).count(name) >= 4
    assert name in printed(evaluation(results["runs"][0]))


def test_a_single_training_shows_its_overlap_beside_its_score(make_up):
    results = make_up(["gru"], buckets=1)
    del results["models"], results["differences"], results["samples"]
    results["runs"][0] |= {"overlap": 3, "sentences": 10}
    for text in [flat(tables(results)), flat(evaluation(results["runs"][0]))]:
        assert "78.0 89.0 Test sentences whose source is also in the training data: 3 of 10" in text
        assert "3–10 240 78.0 74.5–81.5" in text
