import json

import pytest
import safetensors.torch
import torch

import regard
from regard import RegardError, RegardWarning
from regard.models.names import resolve
from regard.tasks.graph.task import Graph
from regard.tasks.options import Options
from tests.graphs import HEADER, TINY, graph_run, node_rows, train_graph, write_graph  # noqa: F401
from tests.workbench import refusal, succeeds

PARTS = ["train"] * 16 + ["valid"] * 10 + ["test"] * 10 + [""] * 4


def with_split(folder, rows=None, parts=PARTS):
    rows = [[*row, part] for row, part in zip(rows or node_rows(), parts, strict=True)]
    return write_graph(folder, rows, header=[*HEADER, "split"])


def test_only_the_training_labels_reach_the_weights(tmp_path):
    def weights(name, turned):
        rows = node_rows()
        for number in turned:
            rows[number][4] = "cat" if rows[number][4] == "dog" else "dog"
        run = train_graph(with_split(tmp_path / name, rows), tmp_path / f"{name}-run", steps=3)
        tensors = safetensors.torch.load_file(run / "model.safetensors")
        return torch.cat([tensor.flatten() for tensor in tensors.values()])

    assert torch.equal(first := weights("first", []), weights("others", range(16, 40)))
    assert not torch.equal(first, weights("training", [0]))


def test_the_penalty_is_shared_among_the_batches_and_left_out_of_validation(tmp_path):
    task = Graph(Options(data=with_split(tmp_path), batch_size=4, **Graph.defaults), [TINY])
    network = resolve("mlp(penalty=3, consistency=0)", task.terms.scale, "graph").build(0)
    objective = task.objective(network)
    losses = [objective.loss(network, objective.batch(step, 0)) for step in range(4)]
    squares = sum(weight.square().sum() for weight in network.parameters())
    torch.testing.assert_close(sum(loss.objective - loss.plain for loss in losses), 1.5 * squares)
    loss = objective.loss(network.eval(), next(objective.validation()))
    assert loss.objective == loss.plain and loss.count == 10


def test_consistency_draws_each_node_to_a_sharper_guess_with_the_training_shares(tmp_path):
    parts = ["train", "train", "train", "test", "train"] + [""] * 35  # Three cats and a dog.
    task = Graph(Options(data=with_split(tmp_path, parts=parts), **Graph.defaults), [TINY])
    network = resolve("mean(penalty=0, consistency=2, dropout=0)", task.terms.scale, "graph").build(
        0
    )
    objective = task.objective(network)
    loss = objective.loss(network, batch := objective.batch(0, 0))
    p = network(*batch.inputs[:2]).softmax(1)
    sharper = (p / p.mean(0) * torch.tensor([0.75, 0.25])) ** 4
    distance = (p - sharper / sharper.sum(1, keepdim=True)).square().sum(1).mean()
    torch.testing.assert_close((loss.objective - loss.plain) / 4, 2 * 36 / 40 * distance)
    assert network.training


def test_evaluate_scores_the_held_out_nodes_of_the_runs_own_graph(graph_run, tmp_path):  # noqa: F811
    with pytest.warns(RegardWarning, match="Scoring 7 of the 40 nodes .* held out"):
        found = regard.evaluate(graph_run, write_graph(tmp_path, node_rows()[::-1]))
    (trained,) = json.loads((graph_run / "results.json").read_text())["runs"]
    assert found["metrics"] == pytest.approx(trained["metrics"], abs=1e-5)
    assert (found["metrics"]["accuracy"], found["overlap"]) == (1, 0)


def test_evaluate_counts_the_training_nodes_in_a_test_part(graph_run, tmp_path):  # noqa: F811
    with pytest.warns(RegardWarning, match="Scoring 36 of .* in its test part"):
        found = regard.evaluate(graph_run, with_split(tmp_path, parts=["test"] * 40))
    assert (found["examples"], found["overlap"]) == (36, 22)


def test_evaluate_scores_every_known_label_of_a_new_graph(graph_run, tmp_path):  # noqa: F811
    rows = [[node, age + 1, *rest] for node, age, *rest in node_rows()]
    rows[0][4] = "bird"
    with pytest.warns(RegardWarning, match="that have a label|does not know their labels: bird"):
        found = regard.evaluate(graph_run, write_graph(tmp_path, rows))
    assert (found["examples"], found["overlap"]) == (35, 0)


def test_the_test_part_may_be_another_graph(tmp_path):
    other = write_graph(tmp_path / "other", [[n, 99, *rest] for n, _, *rest in node_rows()])
    run = train_graph(write_graph(tmp_path / "first"), tmp_path / "run", test=other)
    results = json.loads((run / "results.json").read_text())
    assert [results["data"][part] for part in ("train", "valid", "test")] == [29, 7, 36]
    assert results["runs"][0]["overlap"] == 0


def test_fine_tuning_on_other_labels_keeps_the_first_layer(graph_run, tmp_path):  # noqa: F811
    rows = [[*row[:4], "xyz"[i % 3]] for i, row in enumerate(node_rows())]
    data, out = write_graph(tmp_path / "data", rows), tmp_path / "run"
    succeeds(
        "train",
        "graph",
        "--from",
        graph_run,
        "--data",
        data,
        "--steps",
        1,
        "--lr",
        1e-9,
        "--out",
        out,
    )
    before, after = regard.load(graph_run), regard.load(out)
    assert after.labels == [*"xyz"]
    torch.testing.assert_close(*(m.network.layers[0].product.weight for m in (before, after)))


def test_a_graph_without_features_is_learned_from_its_edges(tmp_path):
    data = write_graph(
        tmp_path / "data", [[row[0], row[4]] for row in node_rows()], header=["id", "y"]
    )
    run = train_graph(data, tmp_path / "run", steps=30)
    assert [p.label for p in regard.load(run).predict()[-4:]] == ["cat", "dog"] * 2


@pytest.mark.parametrize(("named", "added"), [(["graph:gat"], ["mean"]), (["graph", "mlp"], [])])
def test_a_comparison_without_a_baseline_gets_one(named, added, tmp_path, monkeypatch):
    monkeypatch.setattr("regard.data.graphs.generated._MEMBERS", 80)
    flags = (word for name in named for word in ("-m", name))
    done = succeeds("compare", "graph", *flags, "--steps", 1, "--out", tmp_path)
    results = json.loads((tmp_path / "results.json").read_text())
    assert [run["model"] for run in results["runs"]] == named + added
    assert ("mean is added" in done.err) == bool(added)


def test_the_default_comparison_has_both_baselines(tmp_path, monkeypatch):
    monkeypatch.setattr("regard.data.graphs.generated._MEMBERS", 80)
    succeeds("compare", "graph", "--steps", 1, "--out", tmp_path)
    results = json.loads((tmp_path / "results.json").read_text())
    backends = {run["model"]: run["backends"] for run in results["runs"]}
    assert backends["graph:gat"] and backends["mean"] == backends["mlp"] == []
    assert results["data"]["generated"]


def test_data_dumps_the_nodes_and_then_the_edges(tmp_path):
    done = succeeds("data", "graph", "--data", with_split(tmp_path), "--dump")
    rows, (node, *features, label) = [*map(json.loads, done.out.splitlines())], node_rows()[0]
    features = dict(zip(HEADER[1:4], features, strict=True))
    assert rows[0] == {"id": node, "label": label, "split": "train", "features": features}
    assert (len(rows), rows[40]) == (120, {"source": "n0", "target": "n14"})


def test_labels_that_are_no_classes_are_refused(tmp_path):
    data = write_graph(tmp_path / "data", [[*row[:4], "cat"] for row in node_rows()])
    with pytest.raises(RegardError, match="Every training node has the label 'cat'"):
        train_graph(data, tmp_path / "run")
    with pytest.raises(RegardError, match="too many to be classes"):
        train_graph(data, tmp_path / "run", columns="score")
    assert "--directed goes with a graph of your own" in refusal("data", "graph", "--directed")


def test_a_part_that_is_sized_by_each_layers_width_loads_again(tmp_path):
    run = train_graph(write_graph(tmp_path / "data"), tmp_path / "run", "graph(dim=32):latent")
    assert len(regard.load(run).predict()) == 40
