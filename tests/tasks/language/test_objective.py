import pytest
import torch

import regard
from regard import RegardError
from regard.core.losses import report_loss
from regard.data.stream import Stream
from regard.data.vocabulary import END, SMALLEST, Vocabulary
from regard.models.architecture import Scale
from regard.models.names import count_parameters, resolve
from regard.tasks.language.objective import LanguageObjective, token_losses
from regard.training.passes import backpropagate
from tests.catalogue import small
from tests.harness import ARRANGEMENTS, equal
from tests.training.test_trainer import RECIPE
from tests.workbench import language_model

BYTES = Vocabulary.of_characters([])
CONTEXT = 24
DOCUMENTS = ["The cat sat on the mat, and slept.", "A dog", "It barked at the moon all night."]


def objective_over(documents, context=CONTEXT):
    stream = Stream.of(documents, BYTES)
    return LanguageObjective(stream, stream, context, 2)


@pytest.mark.parametrize("name", [entry.name for entry in regard.mechanisms() if entry.causal])
def test_a_step_with_any_catalogue_name_reaches_every_weight_and_lowers_the_loss(name):
    settings = resolve(f"gpt:{small(name)}", Scale(32, 2, 0.0, CONTEXT), "language")
    network, objective = settings.build(SMALLEST), objective_over(DOCUMENTS)
    assert count_parameters(settings, SMALLEST) == sum(x.numel() for x in network.parameters())
    batch = objective.train.windows([0, 30], CONTEXT)
    assert batch.segments is not None

    def loss():
        torch.manual_seed(0)
        return objective.loss(network, batch).objective

    (before := loss()).backward()
    assert [n for n, x in network.named_parameters() if x.grad is None] == []
    torch.optim.SGD(network.parameters(), 1e-4).step()
    assert loss() < before


@pytest.mark.parametrize("name", [entry.name for entry in regard.mechanisms() if not entry.causal])
def test_a_name_that_cannot_be_causal_is_refused_by_name(name):
    reason = f"{name} .* no attention layer" if name in ARRANGEMENTS else f"gpt is causal.*{name}"
    with pytest.raises(RegardError, match=reason):
        resolve(f"gpt:{name}", task="language")


def test_training_scores_an_untied_model_by_its_own_output_table():
    network = language_model("gpt(tied=false)", vocabulary=SMALLEST)
    objective = objective_over(DOCUMENTS)
    batch = objective.train.windows([0], CONTEXT)
    equal(objective.loss(network, batch).plain, token_losses(network, batch).sum())


def test_no_prediction_that_counts_can_see_its_target_through_a_prefix():
    network = language_model("gpt:prefix-lm(5) + rope", vocabulary=SMALLEST)
    objective = objective_over(["abcdefg", "hijklmno"])
    batch = objective.train.windows([0], 16)
    losses = token_losses(network, batch)[0]
    assert losses.isfinite().tolist() == ([False] * 4 + [True] * 4) * 2
    equal(objective.loss(network, batch).plain, losses.nansum())
    before = network(batch.inputs, None, batch.segments)
    for t in range(15):
        altered = batch.inputs.index_fill(1, torch.tensor(t + 1), 9)
        sees_target = not torch.allclose(network(altered, None, batch.segments)[0, t], before[0, t])
        assert sees_target == bool(losses[t].isnan())


@pytest.mark.parametrize("cache", ["h2o(4)", "quantized-kv(2, 0)"])
@pytest.mark.parametrize("documents", [["abcde" * 10], ["abcde" * 8, "l", "mnopq"]])
def test_a_lossy_cache_is_scored_as_it_generates(cache, documents):
    network = language_model(f"gpt:{cache}", vocabulary=SMALLEST)
    objective = objective_over(documents)
    batch = objective.train.windows([0, 3], 44)
    expected = torch.zeros(2, 44)
    for row, (inputs, targets) in enumerate(zip(batch.inputs, batch.targets, strict=True)):
        for t, token in enumerate(inputs):
            if t == 0 or token == END:
                past = network.new_past()
            with torch.no_grad():
                logits = network.logits(network(token.view(1, 1), past=past))[0, 0]
            expected[row, t] = -logits.log_softmax(0)[targets[t]]
    equal(token_losses(network, batch), expected)
    assert abs(objective.loss(network, batch).plain - expected.sum()) > 1e-2


def test_a_batch_that_lies_inside_prefixes_is_a_step_of_nothing():
    network = language_model("gpt:prefix-lm(9)", vocabulary=SMALLEST).train()
    objective = objective_over(["abc"] * 30)
    backpropagate(network, objective, objective.batch(0, 0), RECIPE)
    assert all(not x.grad.any() for x in network.parameters() if x.grad is not None)


def test_a_mechanisms_own_loss_is_minimised_but_not_reported():
    network, objective = language_model("gpt", vocabulary=SMALLEST), objective_over(DOCUMENTS)
    batch, price = objective.train.windows([60], CONTEXT), torch.tensor(0.5, requires_grad=True)
    plain = objective.loss(network.train(), batch)
    network.decoder.register_forward_hook(
        lambda module, _, out: report_loss(module, lambda: price.expand(out.shape[:2]))
    )
    loss = objective.loss(network, batch)
    assert loss.count < CONTEXT  # The window runs past the text, and padding pays nothing.
    equal((loss.plain, loss.objective), (plain.plain, plain.objective + 0.5 * loss.count))
    assert torch.autograd.grad(loss.objective, price)[0] == loss.count
