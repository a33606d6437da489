import math
import os
import shutil
from collections import defaultdict
from unittest import mock
from xml.etree import ElementTree

import pytest

import regard
from regard import RegardError, RegardWarning
from regard.report.comparison import findings
from regard.tasks.translation.objective import TranslationObjective
from regard.training import files, folder
from regard.training.checkpoint import read_weights
from regard.training.trainer import Trainer
from tests.harness import equal
from tests.workbench import BAHDANAU, GRU, TRANSFORMER, compare, contents, train

MODELS = [GRU, TRANSFORMER]


@pytest.fixture(scope="module")
def batches():
    """By seed: the sources of each training batch, model after model."""
    return defaultdict(list)


@pytest.fixture(scope="module")
def outcome(corpus, batches, tmp_path_factory):
    draw = TranslationObjective.batch

    def watch(objective, step, seed):
        batch = draw(objective, step, seed)
        batches[seed].append(batch.source.tolist())
        return batch

    with mock.patch.object(TranslationObjective, "batch", watch):
        return compare(corpus, tmp_path_factory.mktemp("comparison"), MODELS, seeds=2, seed=3)


@pytest.fixture
def copy(outcome, tmp_path):
    return shutil.copytree(outcome.folder, tmp_path / "copy")


@pytest.fixture
def no_page(monkeypatch):
    monkeypatch.setattr("regard.report.comparison.page.render", lambda results: {})


def test_models_get_the_same_batches_vocabulary_steps_and_seeds(outcome, batches):
    runs = outcome["runs"]
    expected = [(model, seed, 2) for model in MODELS for seed in (3, 4)]
    assert [(run["model"], run["seed"], run["steps"]) for run in runs] == expected
    assert batches[3][:2] == batches[3][2:] != batches[4][:2] == batches[4][2:]
    assert len({(outcome.folder / r["folder"] / folder.TOKENIZER).read_bytes() for r in runs}) == 1


def test_a_compared_run_is_the_one_that_train_makes_alone(outcome, corpus, tmp_path):
    train(corpus, tmp_path, TRANSFORMER, seed=4)
    compared = outcome.folder / outcome["runs"][-1]["folder"]
    equal(read_weights(compared).weights, read_weights(tmp_path).weights, 0)


def test_results_have_the_promised_shape(outcome):
    results = files.read_json(outcome.folder / "results.json")
    assert results == outcome
    assert (results["format"], results["task"]) == (1, "translation")
    assert [run["backends"] for run in results["runs"]] == [[], [], ["native"], ["native"]]
    for run in results["runs"]:
        model = regard.load(outcome.folder / run["folder"])
        assert run["parameters"] == sum(weight.numel() for weight in model.parameters())
        assert run["seconds"] > 0
        assert run["metrics"].keys() == {"bleu", "chrf"}
        assert [(b["from"], b["to"]) for b in run["by_length"]] == [(1, 10), (11, 20)]
        assert sum(bucket["count"] for bucket in run["by_length"]) == results["data"]["test"]
        assert all(0 <= bucket["bleu"] <= 100 for bucket in run["by_length"])
    assert [(m["model"], m["seeds"]) for m in results["models"]] == [(m, [3, 4]) for m in MODELS]
    assert [d["seed_sd"] is None for d in results["differences"]] == [False]


def test_costs_count_the_cache_and_the_optimiser(outcome):
    gru, transformer = outcome["runs"][::2]
    assert gru["cost"]["cache_bytes"] == 2 * 16 * 4  # Its state and the summary.
    assert transformer["cost"]["cache_bytes"] >= 4 * 50 * 16 * 4  # Keys and values, of both sides.
    assert gru["cost"]["peak_memory_bytes"] > 4 * 4 * gru["parameters"]


def test_each_bucket_has_samples_with_every_models_output(outcome):
    assert {sample["from"] for sample in outcome["samples"]} == {1, 11}
    for sample in outcome["samples"]:
        (plain, attending), words = sample["outputs"], len(sample["source"].split())
        assert sample["from"] <= words <= sample["to"]
        assert (plain["model"], plain["alignment"]) == (GRU, None)
        assert list(map(len, attending["alignment"])) == [words] * len(attending["text"].split())


def test_the_report_and_its_charts_are_written(outcome):
    page = (outcome.folder / "report.html").read_text("utf-8")
    assert all(model in page for model in MODELS)
    for name in ("length.svg", "learning.svg", "cost.svg"):
        assert ElementTree.parse(outcome.folder / name).getroot().tag.endswith("svg")


def test_adding_a_model_trains_only_that_one(outcome, corpus, copy):
    with mock.patch.object(Trainer, "run", autospec=True, side_effect=Trainer.run) as trained:
        extended = compare(corpus, copy, [BAHDANAU, *MODELS], seeds=2, seed=3)
    assert ["bahdanau" in call.args[0].out.name for call in trained.call_args_list] == [True] * 2
    assert extended["runs"][2:] == outcome["runs"]
    assert len(extended["differences"]) == 3


@pytest.mark.parametrize(
    "changes", [{"steps": 3}, {"seed": 0}, {"match_parameters": True}, {"split": "99,5,5"}], ids=str
)
def test_other_terms_never_overwrite_a_comparison(corpus, copy, changes):
    before = contents(copy)
    with pytest.raises(RegardError, match="holds different work"):
        compare(corpus, copy, MODELS, **{"seeds": 2, "seed": 3} | changes)
    assert contents(copy) == before


def test_a_run_and_a_comparison_never_share_a_folder(corpus, copy, run):
    with pytest.raises(RegardError, match="it is a comparison"):
        train(corpus, copy)
    with pytest.raises(RegardError, match="it is a run"):
        compare(corpus, run, MODELS)
    with pytest.raises(RegardError, match=r"Give one of its runs: .*gru-dim-16-seed-3"):
        regard.load(copy)


def test_matching_gives_every_model_the_first_ones_size(corpus, tmp_path):
    models = [GRU, "lstm(dim=64):luong-general"]
    outcome = compare(corpus, tmp_path, models, match_parameters=True, split="200,0,10")
    first, second = outcome["runs"]
    assert "dim=16" in first["resolved"]
    assert second["parameters"] == pytest.approx(first["parameters"], rel=0.05)
    assert outcome["terms"]["matched_parameters"]


def test_with_no_data_the_corpus_is_labelled_as_generated_and_has_true_links(tmp_path, monkeypatch):
    monkeypatch.setattr("regard.tasks.translation.dataset._GENERATED_PAIRS", 200)
    outcome = compare(None, tmp_path, [BAHDANAU], split="180,10,10")
    assert outcome["data"]["generated"]
    assert {bool(sample["links"]) for sample in outcome["samples"]} == {True}


def test_twins_and_equal_time_get_notices(corpus, tmp_path):
    with pytest.warns(RegardWarning) as caught:
        outcome = compare(corpus, tmp_path, [GRU, "GRU(dim = 16)"], steps=None, minutes=1e-9)
    twins, time = outcome["notices"]
    assert "are the same model" in twins
    assert "equal time" in time
    assert {twins, time} <= {str(warning.message) for warning in caught}


def test_a_corpus_whose_name_is_not_utf8_is_still_reported(corpus, tmp_path):
    try:
        data = shutil.copy(corpus, tmp_path / os.fsdecode(b"donn\xe9es.tsv"))
    except (OSError, UnicodeError):
        pytest.skip("this file system takes only UTF-8 names")
    outcome = compare(data, tmp_path / "out", [GRU])
    assert files.read_json(outcome.folder / folder.RESULTS)["data"]["name"] == data.name


@pytest.mark.parametrize(
    ("models", "reason"),
    [
        (GRU, "takes a list"),
        ([], "takes a list"),
        ([GRU, 3], "named by text"),
        ([GRU, GRU], "named twice"),
        ([GRU, "gru:rope"], "cross-attention"),
        ([GRU, "transformer(dim=16):learned(8)"], "8 positions"),
    ],
)
def test_a_mistake_in_any_model_is_refused_before_training(corpus, tmp_path, models, reason):
    with pytest.raises(RegardError, match=reason):
        compare(corpus, tmp_path / "out", models)
    assert not (tmp_path / "out").exists()


def test_naming_only_a_new_model_keeps_the_earlier_ones_in_the_report(outcome, corpus, copy):
    extended = compare(corpus, copy, [BAHDANAU], seeds=2, seed=3)
    assert [model["model"] for model in extended["models"]] == [*MODELS, BAHDANAU]
    assert extended["runs"][:4] == outcome["runs"]
    with pytest.warns(RegardWarning, match="left out of the report. It has no .* seed 5"):
        assert len(compare(corpus, copy, [GRU], seeds=3, seed=3)["runs"]) == 3


@pytest.mark.usefixtures("no_page")
def test_seeds_that_one_report_leaves_out_come_back_in_the_next(outcome, corpus, copy):
    assert len(compare(corpus, copy, [GRU], seed=3)["runs"]) == 2
    assert compare(corpus, copy, [GRU], seeds=2, seed=3)["runs"] == outcome["runs"]


@pytest.mark.usefixtures("no_page")
def test_other_spaces_name_the_same_model(outcome, corpus, copy):
    assert compare(corpus, copy, ["gru( dim=16 )"], seeds=2, seed=3)["runs"] == outcome["runs"]


@pytest.mark.usefixtures("no_page")
def test_deleting_a_models_folders_takes_it_out_of_the_comparison(outcome, corpus, copy):
    for run in copy.glob("transformer*"):
        shutil.rmtree(run)
    assert compare(corpus, copy, [GRU], seeds=2, seed=3)["runs"] == outcome["runs"][:2]
    assert not list(copy.glob("transformer*"))


@pytest.mark.usefixtures("no_page")
@pytest.mark.parametrize("name", [folder.WEIGHTS, folder.SETTINGS])
def test_a_damaged_model_that_is_not_named_is_left_out(outcome, corpus, copy, name):
    (copy / outcome["runs"][-1]["folder"] / name).write_text("{")
    with pytest.warns(RegardWarning, match=f"left out of the report.*{name} is damaged"):
        assert compare(corpus, copy, [GRU], seeds=2, seed=3)["runs"] == outcome["runs"][:2]


def test_a_changed_width_gets_a_notice_and_a_long_name_keeps_its_spec(corpus, tmp_path):
    models = [GRU, "transformer(layers=1, dim=64, heads=2, norm=pre):alibi"]
    with pytest.warns(RegardWarning, match=r"alibi is \d+ wide"):
        outcome = compare(corpus, tmp_path, models, match_parameters=True, split="200,0,10")
    assert outcome["runs"][1]["folder"].startswith("transformer-alibi-seed-0")


def test_a_model_that_diverges_is_named_and_the_others_are_reported(corpus, tmp_path):
    check = Trainer._check_finite

    def fail_one(trainer, value, step):
        check(trainer, math.nan if "bahdanau-seed-1" in trainer.out.name else value, step)

    with (
        mock.patch.object(Trainer, "_check_finite", fail_one),
        pytest.warns(RegardWarning, match="bahdanau, seed 1: Training diverged at step 1"),
    ):
        outcome = compare(corpus, tmp_path, [BAHDANAU, GRU], seeds=2, split="200,0,10")
    assert ([run["model"] for run in outcome["runs"]], outcome["diverged"]) == (
        [GRU] * 2,
        [BAHDANAU],
    )
    (caution,) = findings.absences(outcome)
    assert BAHDANAU in caution and caution in (tmp_path / folder.REPORT).read_text("utf-8")
    with pytest.raises(RegardError, match=r"No model is left to compare\. gru.*diverged at step"):
        compare(corpus, tmp_path / "all", [GRU], lr=1e30, steps=3)
