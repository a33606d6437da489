import json
import shutil

import pytest

import regard
from regard import RegardError
from regard.models.names import resolve
from regard.tasks.recall.objective import RecallObjective
from regard.training import files, folder, tensor_files
from tests.harness import equal
from tests.workbench import QUICK_RECALL, RECALL_MODELS, contents, refusal, succeeds

pytestmark = pytest.mark.usefixtures("few_queries")
TINY = "gpt(layers=1, dim=16, heads=2)"


def train(out, model=TINY, **settings):
    return regard.train("recall", model, out=out, progress=False, **QUICK_RECALL | settings)


@pytest.fixture
def run(recalled):
    return recalled.folder / recalled["runs"][0]["folder"]


def test_softmax_attention_learns_to_recall_pairs_that_it_never_saw(tmp_path):
    settings = {"pairs": 4, "keys": 12, "steps": 200, "easy_steps": 0, "batch_size": 576}
    outcome = train(tmp_path, "gpt(dim=32, heads=2, hidden=32)", lr=0.01, **settings)
    assert outcome["runs"][0]["metrics"]["accuracy"] > 0.9  # A guess among the values gets 0.25.
    model = regard.load(tmp_path)
    pairs = dict(zip(model.keys[3:7], model.values[8:0:-2], strict=True))
    assert model.recall(pairs, list(pairs)[::-1]) == list(pairs.values())[::-1]
    assert model(pairs, list(pairs)).argmax(1).tolist() == list(pairs.values())


def test_a_spec_alone_is_a_gpt():
    for spec in ("scaled-dot", "kimi-delta", "rope + sliding-window(4)"):
        assert resolve(spec, task="recall") == resolve(f"gpt:{spec}", task="language")


def test_every_model_gets_the_same_sweep_and_its_best_rate(recalled):
    assert json.loads((recalled.folder / folder.RESULTS).read_text("utf-8")) == recalled
    assert {"pairs.svg", "state.svg", "report.html"} <= {p.name for p in recalled.folder.iterdir()}
    for run in recalled["runs"]:
        assert [(t["lr"], t["steps"]) for t in run["sweep"]] == [(0.001, 2), (0.02, 2)]
        best = min(run["sweep"], key=lambda trial: trial["valid_loss"])
        assert (run["lr"], run["steps"]) == (best["lr"], 4)
        assert run["curve"][0]["valid_loss"] == best["valid_loss"]
        assert set(run["metrics"]) == {"accuracy", "loss"}


def test_the_state_is_what_the_caches_hold(recalled):
    softmax, gru, linear = (run["state_bytes"] for run in recalled["runs"])
    assert softmax == [4 * 2 * 16 * length for length in (6, 12)]
    assert gru == [4 * 2 * 16] * 2
    assert linear == [4 * 2 * (8 * 8 + 8)] * 2
    assert recalled["runs"][0]["cost"]["cache_bytes"] == softmax[-1]


def test_lr_replaces_the_sweep_and_gives_what_the_sweep_chose(recalled, run, tmp_path):
    swept = recalled["runs"][0]
    (alone,) = train(tmp_path, swept["model"], lr=swept["lr"])["runs"]
    assert alone["sweep"] == []
    assert (alone["lr"], alone["metrics"]) == (swept["lr"], swept["metrics"])
    equal(*(tensor_files.read(place / folder.WEIGHTS)[0] for place in (run, tmp_path)), 0)


def test_a_repeated_comparison_trains_nothing(recalled, tmp_path, monkeypatch):
    out = shutil.copytree(recalled.folder, tmp_path / "copy")
    before = contents(out)
    monkeypatch.delattr(RecallObjective, "batch")
    settings = QUICK_RECALL | {"rates": [0.02, 0.001], "trial": 0.5}
    regard.compare("recall", RECALL_MODELS, out=out, progress=False, **settings)
    assert contents(out) == before
    with pytest.raises(RegardError, match="different work"):
        regard.compare("recall", RECALL_MODELS, out=out, **settings | {"rates": [0.1, 0.2]})


def test_evaluate_repeats_the_test_or_tries_other_sizes(recalled, run):
    stored, found = recalled["runs"][0], regard.evaluate(run, batch_size=5)
    assert found["by_pairs"] == stored["by_pairs"]
    assert found["metrics"] == pytest.approx(stored["metrics"])
    other = json.loads(succeeds("evaluate", run, "--pairs", "6,3", "--length", 30, "--json").out)
    assert [(load["pairs"], load["length"]) for load in other["by_pairs"]] == [(3, 30), (6, 30)]
    assert other["state_bytes"] == [4 * 2 * 16 * 30] * 2


def test_flags_override_the_file(tmp_path):
    (tmp_path / "c.toml").write_text("pairs = [9]\nlength = 10\nkeys = 5\nrates = [0.1, 0.2]")
    flags = ["--config", tmp_path / "c.toml", "--pairs", "2,3", "--lr", 0.01, "--steps", 1]
    out = succeeds("train", "recall", "-m", TINY, *flags, "--out", tmp_path / "run").out
    assert "\n2 10 64 " in "\n".join(" ".join(line.split()) for line in out.splitlines())
    results = files.read_json(tmp_path / "run" / folder.RESULTS)
    assert (results["data"]["vocabulary"], results["runs"][0]["lr"]) == (11, 0.01)


def test_data_shows_and_dumps_the_test_examples():
    assert "32 examples of 2 pairs in 9 tokens" in (
        succeeds("data", "recall", "--pairs", 2, "--length", 9).out
    )
    lines = succeeds("data", "recall", "--pairs", "2,4", "--dump").out.splitlines()
    rows = [json.loads(line) for line in lines]
    assert [(row["pairs"], len(row["tokens"])) for row in rows] == [(2, 6)] * 32 + [(4, 12)] * 16
    assert sorted(rows[0]["targets"][4:]) == sorted(rows[0]["tokens"][1:4:2])


def test_a_table_of_positions_limits_what_can_be_scored(tmp_path):
    train(tmp_path, f"{TINY}:learned", lr=0.01)
    assert "has 12 positions" in refusal("evaluate", tmp_path, "--pairs", 5)


@pytest.mark.parametrize(
    ("pairs", "queries", "reason"),
    [
        ([(1, 9)], [1], "takes a dict"),
        ({1: 9}, 1, "takes a dict"),
        ({1: 2}, [1], "2 is not a value"),
        ({1: 9}, ["a"], "'a' is not a key"),
    ],
)
def test_a_loaded_model_refuses_what_is_not_pairs_and_keys(run, pairs, queries, reason):
    with pytest.raises(RegardError, match=reason):
        regard.load(run).recall(pairs, queries)


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("train recall --data a.txt", "would do nothing for recall"),
        ("compare recall --split 0.8,0.1,0.1", "would do nothing for recall"),
        ("train recall --context 8", "setting of the language task"),
        ("train language --pairs 4", "setting of the recall task"),
        ("data translation --length 40", "setting of the recall task"),
        ("train recall --pairs 4,0", "pairs takes whole numbers"),
        ("train recall --pairs 8 --length 20", "Raise --length"),
        ("train recall --length 99999999999", "more than this machine has"),
        ("train recall -m transformer", "for the translation task"),
        ("train recall -m kimi-detla", "Did you mean kimi-delta"),
        ("train recall -m gpt(context=8)", "use --length"),
        ("train recall -m learned(8)", "has 8 positions"),
        ("evaluate RUN --data a.txt", "would do nothing for recall"),
        ("evaluate RUN --beam 2", "setting of the translation task"),
        ("evaluate RUN --pairs 9", "there are 8"),
        ("evaluate RUN --batch-size 0", "batch_size must be"),
        ("generate RUN a", "holds a recall model"),
        ("translate RUN", "holds a recall model"),
    ],
)
def test_a_mistake_ends_with_one_message(run, tmp_path, monkeypatch, line, reason):
    monkeypatch.chdir(tmp_path)
    assert reason in refusal(*(run if word == "RUN" else word for word in line.split()))
    assert not (tmp_path / "runs").exists()


def test_a_run_of_only_easy_steps_is_refused(tmp_path):
    with pytest.raises(RegardError, match="Lower easy_steps"):
        train(tmp_path, steps=3, easy_steps=100)
