import io
import json

import numpy as np
import pandas as pd
import pytest

import regard
from regard import RegardError, RegardWarning
from tests.series import CAUSAL, QUICK, TINY, monthly, saved, train
from tests.workbench import refusal, succeeds


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return saved(monthly(), tmp_path_factory.mktemp("data") / "sales.csv")


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    return train(data, tmp_path_factory.mktemp("run"), steps=40, lr=0.02)


@pytest.fixture(scope="module")
def causal(data, tmp_path_factory):
    return regard.load(train(data, tmp_path_factory.mktemp("causal"), CAUSAL).folder)


def table(*arguments):
    return pd.read_csv(io.StringIO(succeeds("predict", *arguments).out), sep="\t")


def mse(outcome):
    return [
        run["metrics"]["mse"] for run in json.loads((outcome / "results.json").read_text())["runs"]
    ]


def test_the_baselines_score_as_worked_out_by_hand(data, tmp_path):
    regard.compare("forecast", ["last-value", "seasonal"], data=data, out=tmp_path, **QUICK)
    x = monthly().to_numpy()
    x = x / x[:70].std(0)
    last = np.mean([(x[n : n + 5] - x[n - 1]) ** 2 for n in range(80, 96)])
    seasonal = np.mean([(x[n : n + 5] - x[n - 12 : n - 7]) ** 2 for n in range(80, 96)])
    assert mse(tmp_path) == pytest.approx([last, seasonal], rel=1e-4)


def test_a_forecast_has_the_next_dates_and_the_files_names_and_units(trained, data):
    forecast, truth = table(trained.folder, "--input", data), monthly(105)[100:]
    assert list(forecast) == ["month", "sales", "rate"]
    assert forecast["month"].tolist() == list(truth.index.strftime("%Y-%m-%d"))
    errors = (forecast.set_index(truth.index)[["sales", "rate"]] - truth) / monthly().std()
    assert errors.abs().max().max() < 0.5


def test_files_frames_and_arrays_give_one_forecast(trained, data):
    model, frame = regard.load(trained.folder), monthly()
    forecast = model.predict(data)
    assert forecast.index[0] == pd.Timestamp("2018-05-31")
    for same in (frame, frame.reset_index()[::-1], frame[["rate", "sales"]][-24:]):
        pd.testing.assert_frame_equal(model.predict(same), forecast)
    assert (model.predict(frame.to_numpy()) == forecast.to_numpy()).all()


def test_rolling_gives_a_row_for_each_row_in_the_files_order(trained, tmp_path):
    frame = monthly(30)
    rows = table(trained.folder, "--rolling", "--input", saved(frame[::-1], tmp_path / "new.csv"))
    assert rows["month"].tolist() == list(frame.index[::-1].strftime("%Y-%m-%d"))
    assert rows.iloc[2, :3].tolist() == ["2012-04-30", "2012-05-31", "2012-09-30"]
    assert rows["sales+1"].notna().tolist() == [True] * 7 + [False] * 23
    alone = regard.load(trained.folder).predict(frame[:28])
    assert rows.iloc[2, 3:].tolist() == pytest.approx(alone.to_numpy().T.flatten(), rel=1e-4)


def test_a_causal_model_forecasts_at_every_row_from_its_past_alone(causal):
    values = monthly(40).to_numpy(copy=True)
    before = causal.predict(values, rolling=True)
    assert before.shape == (40, 5, 2)
    for step in (1, 23, 24, 39):
        altered = values.copy()
        altered[step:] *= 3
        np.testing.assert_allclose(causal.predict(altered, rolling=True)[:step], before[:step])
        np.testing.assert_allclose(causal.predict(values[:step]), before[step - 1], 1e-4, 1e-6)
    assert causal.predict(monthly(3), rolling=True).notna().all().all()


def test_evaluate_keeps_the_scaling_and_counts_what_was_trained_on(trained, data, tmp_path):
    whole = regard.evaluate(trained.folder, data)
    assert (whole["examples"], whole["overlap"]) == (72, 42)
    test = regard.evaluate(trained.folder, saved(monthly()[56:], tmp_path / "test.csv"))
    assert test["overlap"] == 0
    assert [test["metrics"]["mse"]] == pytest.approx(mse(trained.folder))


def test_a_run_reads_files_as_it_read_its_own_and_can_be_trained_further(tmp_path):
    frame = monthly().drop(monthly().index[50])
    frame.index = frame.index.strftime("01/%m/%Y")
    data = saved(frame, tmp_path / "s.csv")
    flags = ("--dates", "day-first", "--gaps", "carry", "--steps", 2)
    succeeds("train", "forecast", "-m", TINY, "--data", data, "--out", tmp_path / "a", *flags)
    assert table(tmp_path / "a", "--input", data).iloc[0, 0] == "2018-05-01"
    further = ("train", "forecast", "-m", tmp_path / "a", "--data", data, "--steps", 2)
    succeeds(*further, "--out", tmp_path / "b")
    assert "Leave out --horizon" in refusal(*further, "--horizon", 2, "--out", tmp_path / "c")


def test_other_steps_get_a_notice(trained):
    with pytest.warns(RegardWarning, match="steps of 1 day, but .* of 1 month"):
        regard.load(trained.folder).predict(monthly().set_axis(pd.date_range("2020", periods=100)))


@pytest.mark.parametrize(
    ("history", "said"),
    [
        (monthly(10), "has 10 step.* looks back on 24"),
        (monthly()[["sales"]], "no column 'rate'"),
        (np.zeros((30, 3)), r"but got \[30, 3\]"),
        (np.full((30, 2), np.nan), "Step 0 of sales is nan"),
        ({"sales": 1}, "A history is a file"),
    ],
    ids=range(5),
)
def test_predict_refuses(trained, history, said):
    with pytest.raises(RegardError, match=said):
        regard.load(trained.folder).predict(history)


def test_data_shows_and_dumps_what_was_read(data):
    assert (
        "100 steps of 1 month, 2010-01-31 to 2018-04-30"
        in succeeds("data", "forecast", "--data", data).out
    )
    rows = succeeds("data", "forecast", "--data", data, "--dump").out.splitlines()
    assert json.loads(rows[0]) == {"month": "2010-01-31", **monthly().iloc[0]}
    assert "Add --data" in refusal("data", "forecast", "--gaps", "skip")


def test_a_run_keeps_its_decimal_mark(tmp_path):
    frame = pd.DataFrame({"sales": range(951, 1051)}, monthly().index)
    clean, data = saved(frame, tmp_path / "clean.csv"), tmp_path / "dotted.csv"
    saved(frame.map(lambda n: f"{n:,}".replace(",", ".")), data)
    assert "--decimal comma for 1000" in refusal("data", "forecast", "--data", data)
    assert "951 to 1050" in succeeds("data", "forecast", "--data", data, "--decimal", "comma").out
    assert "point or comma" in refusal("data", "forecast", "--data", data, "--decimal", "dot")

    run = train(data, tmp_path / "run", decimal="comma").folder
    model = regard.load(run)
    assert table(run, "--input", data).equals(table(run, "--input", clean))
    assert regard.evaluate(run, data)["metrics"] == regard.evaluate(run, clean)["metrics"]
    assert regard.evaluate(run, data, decimal="point") != regard.evaluate(run, data)
    small = (frame + 1000.0).iloc[::2].set_axis(frame.index[:50]) / 1000
    assert (model.predict(small).to_numpy() == model.predict(small.to_numpy())).all()
