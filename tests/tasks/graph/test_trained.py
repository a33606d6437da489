import io
import shutil

import pytest

import regard
from regard import RegardError, RegardWarning
from tests.graphs import HEADER, graph_run, node_rows, train_graph, write_graph, write_table  # noqa: F401
from tests.workbench import refusal, succeeds, write_lines

IDS, TRUTH = [row[0] for row in node_rows()], ["cat", "dog"] * 20


@pytest.fixture
def run(graph_run, monkeypatch):  # noqa: F811
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO()))
    return graph_run


def rows_of(done):
    return [line.split("\t") for line in done.out.splitlines()]


def test_a_run_alone_labels_every_node_of_its_graph(run):
    rows = rows_of(succeeds("predict", run))
    assert [row[:2] for row in rows] == [[*pair] for pair in zip(IDS, TRUTH, strict=True)]
    assert [p.label for p in regard.load(run).predict()] == TRUTH


@pytest.mark.parametrize("header", [[], ["id"]])
def test_each_line_of_ids_gets_a_row(run, tmp_path, header):
    ids = write_lines(tmp_path / "ids.txt", [*header, "n7", "", "stranger", "n0", "n7"])
    done = succeeds("predict", run, "--input", ids)
    expected = [["n7", "dog"], ["", ""], ["stranger", ""], ["n0", "cat"], ["n7", "dog"]]
    assert [row[:2] for row in rows_of(done)] == expected
    assert "'stranger'" in done.err


def test_a_node_table_brings_its_own_features(run, tmp_path):
    rows = [["red", 9, "n0", 40], ["red", -9, "newcomer", 40], ["red", 9, "n0", 40]]
    table = write_table(tmp_path / "new.csv", ["Team", "Score", "ID", "Age"], rows)
    done = succeeds("predict", run, "--input", table)
    assert [row[:2] for row in rows_of(done)] == [["n0", "dog"], ["newcomer", "cat"], ["n0", "dog"]]
    assert "they have no neighbours" in done.err
    write_table(table, ["id", "score"], [["n0", 1]])
    assert "lacks 2 of the 3 features" in refusal("predict", run, "--input", table)


def test_a_new_graph_needs_no_labels_and_its_features_go_by_name(run, tmp_path):
    rows = [row[3::-1] for row in node_rows()]
    data = write_graph(tmp_path, rows, header=HEADER[3::-1])
    expected = succeeds("predict", run).out
    assert succeeds("predict", run, "--data", data).out == expected
    assert succeeds("predict", run, "--input", data).out == expected


def test_a_run_remembers_its_columns_and_its_direction(tmp_path):
    rows = [[*row[1:], row[0]] for row in node_rows()]
    data = write_graph(tmp_path / "data", rows, header=[*HEADER[1:4], "pet", "who"], ends=[*"ab"])
    run = train_graph(data, tmp_path / "run", columns="who,pet,b,a", directed=True)
    model = regard.load(run)
    assert len(model.own_graph.edges) == 80
    assert model.predict(data=data) == model.predict()


def test_python_takes_a_list_of_ids(run):
    model = regard.load(run)
    with pytest.warns(RegardWarning, match="1 of 2 ids"):
        first, second = model.predict(["n7", 12], top_k=1)
    assert (list(first.probabilities), second.label) == (["dog"], None)
    with pytest.raises(RegardError, match=r"Write predict\(\['n7'\]\)"):
        model.predict("n7")


def test_a_run_without_its_graph_says_so(run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    shutil.copy(copy / "model.safetensors", copy / "graph.safetensors")
    assert "graph.safetensors is damaged or missing" in refusal("predict", copy)


@pytest.mark.filterwarnings("ignore:.*though other columns")
def test_a_run_keeps_its_decimal_mark(tmp_path):
    rows = [[row[0], 980 + n, *row[2:]] for n, row in enumerate(node_rows())]
    clean = write_graph(tmp_path / "clean", rows)
    dotted = [[row[0], f"{row[1]:,}".replace(",", "."), *row[2:]] for row in rows]
    data = write_graph(tmp_path / "dotted", dotted)
    assert "--decimal comma for 1000" in refusal("data", "graph", "--data", data)

    run = train_graph(data, tmp_path / "run", decimal="comma", valid=data)
    model = regard.load(run)
    assert model.predict() == model.predict(data=data) == model.predict(data=clean)
    assert model.predict() != model.predict(data=data, decimal="point")
    tables = (succeeds("predict", run, "--input", each / "nodes.csv") for each in (data, clean))
    assert next(tables).out == next(tables).out
