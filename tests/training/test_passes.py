from dataclasses import replace

import pytest
import torch

import regard
from regard import RegardError, RegardWarning
from regard.models.architecture import Scale
from regard.models.names import resolve
from regard.tasks.translation.objective import TranslationObjective, collate
from regard.training import folder
from regard.training.memory import PeakMemory
from regard.training.passes import PLAIN, Passes, Spread, backpropagate
from regard.training.rows import Rows
from tests.harness import equal
from tests.tasks.small import small
from tests.training.pieces import CASES, Case, first_step, job_of, same_step
from tests.training.test_trainer import RECIPE
from tests.workbench import BYTES, GPT, VOCABULARY, contents, network_of, refusal, train_language

pytestmark = pytest.mark.usefixtures("few_queries")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return tmp_path_factory.mktemp("data")


def gradients(network):
    return {name: weight.grad for name, weight in network.named_parameters()}


@pytest.mark.parametrize("count", [1, 2, 5, 12])
@pytest.mark.parametrize(("ranks", "passes"), [(1, 3), (2, 1), (3, 2), (4, 9)])
def test_every_row_goes_to_one_pass_of_one_rank(count, ranks, passes):
    cuts = [Rows(count, None).cut(rank, ranks, passes) for rank in range(ranks)]
    taken = [range(count)[piece] for pieces in cuts for piece in pieces]
    assert sorted(row for rows in taken for row in rows) == list(range(count))
    assert len({len(pieces) for pieces in cuts}) == 1
    assert max(map(len, taken)) == -(-count // (ranks * passes))
    assert all(range(count)[piece] for piece in cuts[0])


@pytest.mark.pitfall("K6")
def test_passes_of_2_and_50_targets_give_the_gradient_of_one_batch_of_52():
    examples = [([4, 5], [6]), ([7] * 9, [8 + n % 9 for n in range(49)])]
    objective, network = TranslationObjective(examples, [], 200, 0, 0.1, BYTES), "transformer"
    whole, divided = network_of(network), network_of(network)
    divided.load_state_dict(whole.state_dict())
    expected = backpropagate(whole, objective, collate(examples, BYTES), RECIPE)
    rows = Rows(2, lambda piece: collate(examples[piece], BYTES))
    found = Passes(divided, Spread(accumulate=2)).in_pieces(objective.loss, rows, 0, RECIPE)
    assert found.count == expected.count == 52
    equal(found.plain / 52, expected.plain / 52, 1e-5)
    equal(gradients(divided), gradients(whole), 1e-5)


@pytest.mark.parametrize("name", CASES)
def test_accumulating_and_recomputing_leave_a_step_as_it_is(name, data):
    job = job_of(CASES[name], data)
    expected = first_step(job, PLAIN, data)
    same_step(first_step(job, Spread(accumulate=3, recompute=True), data), expected)


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize(
    "name",
    [
        "transformer:rope",
        "transformer(cross=cross-layer):cross-layer + rope",
        "transformer(cross=coverage + pointer):deepseek-sparse(2)",
        "transformer(cross=monotonic, decoder=gla)",
    ],
)
def test_recomputing_with_dropout_gives_the_same_gradient_bit_for_bit(name, precision):
    examples = [([3 + n] * (3 + n), [9 + n] * (8 - n)) for n in range(4)]
    objective, found = TranslationObjective(examples, [], 200, 0, 0.1, BYTES), []
    for recompute in (False, True):
        torch.manual_seed(0)
        network, runs = resolve(name, Scale(16, 4, dropout=0.3)).build(VOCABULARY), []
        network.decoder.blocks[1].attention.register_forward_hook(lambda *_, r=runs: r.append(1))
        Passes(network, Spread(recompute=recompute))
        backpropagate(
            network, objective, collate(examples, BYTES), replace(RECIPE, precision=precision)
        )
        assert len(runs) == 1 + recompute
        found.append(gradients(network))
    equal(*found, 0)


@pytest.mark.parametrize(
    "spread", [Spread(accumulate=4), Spread(recompute=True)], ids=["n", "again"]
)
def test_each_takes_less_memory(spread, data):
    job, peaks = job_of(Case("language", "gpt(layers=6, dim=32)", {"batch_size": 16}), data), []
    for each in (PLAIN, spread):
        trainer = replace(job, spread=each)._trainer(0.01, data)
        with PeakMemory() as memory:
            trainer.passes.step(trainer.objective, 0, trainer.recipe)
        peaks.append(memory.peak)
    assert peaks[1] < 0.4 * peaks[0]


def test_the_flags_do_not_make_a_different_run(text, tmp_path):
    first = train_language(text, tmp_path, accumulate=2, recompute=True)
    before = contents(tmp_path)
    assert train_language(text, tmp_path) == first
    assert contents(tmp_path) == before
    (tmp_path / folder.RESULTS).unlink()
    costs = (run["runs"][0]["cost"] for run in (first, train_language(text, tmp_path)))
    assert next(costs)["peak_memory_bytes"] < next(costs)["peak_memory_bytes"]


def test_a_flag_that_does_nothing_or_changes_results_gets_a_notice(text, tmp_path):
    with pytest.warns(RegardWarning, match="--shard does nothing in a single process"):
        train_language(text, tmp_path / "a", GPT, shard=True)
    with pytest.warns(RegardWarning, match="--recompute does nothing for gru"):
        train_language(text, tmp_path / "b", "gru(dim=8)", recompute=True)
    job = replace(job_of(Case("image", "cnn"), tmp_path), spread=Spread(accumulate=2))
    assert "batch norm" in job.review()[-1]


def test_what_cannot_be_divided_is_refused(tmp_path):
    data = small("graph", tmp_path).settings["data"]
    assert "whole graph" in refusal("train", "graph", "--data", data, "--accumulate", 2)
    assert "accumulate must be" in refusal("train", "--accumulate", 0)
    assert "timeout must be" in refusal("train", "--timeout", 0)
    with pytest.raises(RegardError, match="cannot shard"):
        regard.compare(shard=True)
