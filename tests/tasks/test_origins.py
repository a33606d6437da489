"""Fine-tuning, and comparing models that have weights."""

import json
import shutil
from unittest import mock

import pytest
import torch

import regard
from regard import RegardError
from regard.training.trainer import Trainer
from tests.published import BERT, GPT2, LLAMA, T5
from tests.workbench import contents, write_pairs

pytestmark = pytest.mark.filterwarnings("ignore::regard.RegardWarning")
QUICK = {"steps": 4, "validations": 2, "progress": False, "precision": "float32"}
SPECS = ["", ":sliding-window(8)", ":streaming-llm(6, 2)", ":h2o(8)", ":quantized-kv(2, 0)"]


@pytest.fixture(scope="module")
def short(text, tmp_path_factory):
    path = tmp_path_factory.mktemp("short") / "short.txt"
    path.write_text(text.read_text("utf-8")[:400], "utf-8")
    return path


@pytest.fixture(scope="module")
def few(pairs, tmp_path_factory):
    shortest = sorted(pairs, key=lambda pair: len(pair.source))[:12]
    return write_pairs(tmp_path_factory.mktemp("few") / "few.tsv", shortest)


@pytest.fixture(scope="module")
def swaps(hub, short, tmp_path_factory):
    models, out = [f"{hub / LLAMA}{spec}" for spec in SPECS], tmp_path_factory.mktemp("swaps")
    return regard.compare(models=models, data=short, context=48, out=out, progress=False)


def test_fine_tuning_starts_from_the_weights_and_its_folder_stands_alone(hub, short, tmp_path):
    original = shutil.copytree(hub / LLAMA, tmp_path / "original")
    before, files = regard.load(original), contents(original)
    out = regard.train(from_=original, data=short, out=tmp_path / "run", context=16, **QUICK).folder
    assert contents(original) == files
    shutil.rmtree(original)
    after = regard.load(out)
    moved = (after.network.table - before.network.table).abs().max()
    assert 0 < moved < 4 * 5e-5 * 1.5  # AdamW moves a weight by about the rate in a step.
    assert after.tokenize("hi", chat=True) == before.tokenize("hi")
    assert after.tokenize("hi").text == "hi"
    assert (after.network.context, regard.evaluate(out, short)["context"]) == (64, 16)


@pytest.mark.pitfall("K1")
def test_fine_tuning_resumes_bit_for_bit(hub, short, tmp_path):
    settings = QUICK | {"from_": hub / GPT2, "attention": "sliding-window(4)", "data": short}
    whole = regard.train(out=tmp_path / "whole", **settings).folder
    save = Trainer._save

    def save_and_stop(trainer):
        save(trainer)
        raise KeyboardInterrupt

    with mock.patch.object(Trainer, "_save", save_and_stop), pytest.raises(KeyboardInterrupt):
        regard.train(out=tmp_path / "cut", **settings)
    resumed = regard.train(out=tmp_path / "cut", **settings)
    assert "sliding-window" in resumed["runs"][0]["resolved"]
    a, b = (regard.load(out).state_dict() for out in (whole, resumed.folder))
    assert all(torch.equal(a[name], b[name]) for name in a)


def test_t5_is_tuned_with_its_prefix_and_keeps_it(hub, few, tmp_path):
    settings = QUICK | {"from_": hub / T5, "data": few, "beam": 1, "out": tmp_path}
    with mock.patch.object(Trainer, "run", autospec=True, side_effect=Trainer.run) as run:
        model = regard.load(regard.train(to="de", **settings).folder)
    assert model.tokenize("cat").text == "translate English to German: cat"
    (prefix,) = model.vocabulary.encode(["translate English to German:"])
    assert all(source[: len(prefix)] == prefix for source, _ in run.call_args[0][0].objective.train)
    with pytest.raises(RegardError, match="different work"):
        regard.train(to="fr", **settings)
    (tmp_path / "sources.safetensors").unlink()
    with pytest.raises(RegardError, match=r"sources\.safetensors is damaged or missing"):
        regard.load(tmp_path)


def test_a_run_is_tuned_and_remembers_what_it_first_trained_on(run, corpus, few, tmp_path):
    tuned = regard.train(model=str(run), data=few, out=tmp_path, beam=1, **QUICK).folder
    assert regard.load(tuned).vocabulary.serialised == regard.load(run).vocabulary.serialised
    first, second = (regard.evaluate(out, corpus, beam=1)["overlap"] for out in (run, tuned))
    assert second >= first > 100


def test_other_weights_under_the_same_name_are_other_work(hub, short, tmp_path):
    settings = {"from_": tmp_path / "model", "data": short, "context": 16, **QUICK}
    regard.train(**settings | {"from_": hub / GPT2}, out=tmp_path / "model")
    regard.train(**settings, out=tmp_path / "run")
    shutil.copytree(tmp_path / "run", tmp_path / "model", dirs_exist_ok=True)
    with pytest.raises(RegardError, match="from_weights is"):
        regard.train(**settings, out=tmp_path / "run")


def test_with_no_training_all_the_text_is_scored_and_no_weights_are_written(swaps, hub, short):
    assert swaps["terms"]["steps"] == swaps["data"]["train"] == 0
    assert swaps["runs"][0]["metrics"] == regard.evaluate(hub / LLAMA, short, context=48)["metrics"]
    assert len(swaps["differences"]) == 10
    assert not list(swaps.folder.rglob("model.safetensors"))
    page = (swaps.folder / "report.html").read_text("utf-8")
    assert "with no training" in page
    assert "seed" not in page[page.index("<body>") :]


def test_a_cheaper_cache_is_smaller_and_changes_the_loss_only_once_it_is_full(swaps):
    full, *dropping, rounding = swaps["runs"]
    for run in (*dropping, rounding):
        assert run["cost"]["cache_bytes"] < full["cost"]["cache_bytes"]
        assert abs(run["by_position"][-1]["loss"] - full["by_position"][-1]["loss"]) > 1e-5
    for run in dropping:
        for ours, exact in zip(run["by_position"][:2], full["by_position"], strict=False):
            assert ours["loss"] == pytest.approx(exact["loss"], abs=1e-4)


def test_a_repeat_scores_only_the_new_model_and_keeps_the_others(swaps, hub, short, tmp_path):
    out = shutil.copytree(swaps.folder, tmp_path / "again")
    again = regard.compare(models=[f"{hub / LLAMA}:quantized-kv"], data=short, context=48, out=out)
    assert again["runs"][:-1] == json.loads(json.dumps(swaps["runs"]))
    assert again["runs"][-1]["metrics"] == pytest.approx(swaps["runs"][0]["metrics"], rel=1e-4)
    (notice,) = again["notices"]
    assert "leaves all of a window of 48 tokens as it is" in notice


def test_steps_fine_tune_each_model_first(hub, short, tmp_path):
    models = [str(hub / GPT2), f"{hub / GPT2}:sliding-window(4)"]
    results = regard.compare(models=models, data=short, out=tmp_path, **QUICK)
    assert [run["steps"] for run in results["runs"]] == [4, 4]
    assert "fine-tuned for 4 steps" in (tmp_path / "report.html").read_text("utf-8")


def test_translators_with_different_tokenizers_can_be_scored_but_not_tuned(hub, run, few, tmp_path):
    settings = {"models": [str(hub / T5), str(run)], "data": few, "beam": 1, "out": tmp_path}
    results = regard.compare(**settings)
    assert results["runs"][1]["metrics"] == regard.evaluate(run, few, beam=1)["metrics"]
    assert f"{run} has met part of the test" in results["notices"][-1]
    with pytest.raises(RegardError, match="different tokenizers"):
        regard.compare(**settings, steps=2)


def test_what_cannot_be_fair_or_would_do_nothing_is_refused(hub, language_run, short, tmp_path):
    gpt2 = str(hub / GPT2)
    for study, settings, reason in [
        (regard.compare, {"models": [gpt2, str(language_run)]}, "different tokenizers"),
        (regard.compare, {"models": [gpt2, "gpt"]}, "start from nothing"),
        (regard.compare, {"models": [gpt2, str(hub / T5)]}, "needs a language model"),
        (regard.compare, {"models": [gpt2, gpt2]}, "named twice"),
        (regard.compare, {"models": [gpt2], "seeds": 2}, "no training"),
        (regard.compare, {"models": [gpt2], "context": 65}, "64 positions"),
        (regard.train, {"from_": gpt2, "tokens": "characters"}, "keeps its vocabulary"),
        (regard.train, {"from_": gpt2, "model": "gpt"}, "both name"),
        (regard.train, {"from_": gpt2, "task": "translation"}, "for the language task"),
        (regard.train, {"from_": hub / BERT, "task": "language"}, "for the sentiment task"),
        (regard.train, {"attention": "paged"}, "needs --from"),
        (regard.train, {"to": "de"}, "for a published model"),
    ]:
        with pytest.raises(RegardError, match=reason):
            study(**settings, data=short, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
