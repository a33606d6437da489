import zipfile

import numpy as np
import pytest

from regard import RegardError, RegardWarning
from regard.data.graphs.files import read_graph

PLANETOID = {
    "feature.txt": "0\t0:1.0 5:2.0\n1\t5:1.0\n2\t\n",
    "net.txt": "0\t1\t1\n1\t0\t1\n1\t2\t1\n",
    "label.txt": "0\t3\n2\t4\n",
    "train.txt": "0\n",
    "test.txt": "2\n",
}
LINQS = {"toy.content": "35\t0\t1\tTheory\nab\t1\t0\tRules\n", "toy.cites": "35\tab\n"}


def read(folder, files, **settings):
    for name, text in files.items():
        (folder / name).write_text(text)
    return read_graph([str(folder)], **settings)


def test_the_planetoid_layout(tmp_path):
    graph = read(tmp_path, PLANETOID)
    features = {name: column.tolist() for name, column in graph.nodes.features.items()}
    assert features == {"word 0": [1, 0, 0], "word 5": [2, 1, 0]}
    assert (graph.nodes.labels, graph.nodes.parts) == (["3", "", "4"], ["train", "", "test"])
    assert graph.edges.tolist() == [[0, 1], [1, 2]]


def test_in_the_linqs_layout_an_edge_runs_from_the_citing_paper(tmp_path):
    graph = read(tmp_path, LINQS, directed=True)
    assert (graph.nodes.ids, graph.nodes.labels) == (["35", "ab"], ["Theory", "Rules"])
    assert graph.nodes.features["word 1"].tolist() == [1, 0]
    assert graph.edges.tolist() == [[1], [0]]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (PLANETOID | {"feature.txt": "0\t5\n"}, "feature.txt, line 1 should hold"),
        (PLANETOID | {"feature.txt": "0\t5:nan\n"}, "'nan' is not a number"),
        (PLANETOID | {"test.txt": "0\n"}, "already given as 'train'"),
        (PLANETOID | {"label.txt": "9\t1\n"}, "the node '9' is not in feature.txt"),
        (LINQS | {"toy.content": "1\t0\t1\tA\n2\t0\tB\n"}, "toy.content, line 2 should hold"),
        (LINQS | {"toy.content": "1\t0\tA\n1\t0\tB\n"}, "two lines for the node '1'"),
        (LINQS | {"toy.content": "1\tA\n"}, "toy.content, line 1 should hold"),
        ({"toy.cites": "1\t2\n"}, "has 0 and 1"),
    ],
)
def test_damage_is_named(tmp_path, files, message):
    with pytest.raises(RegardError, match=message):
        read(tmp_path, files)


def test_both_layouts_of_cora_are_one_graph(shared_data):
    with pytest.warns(RegardWarning, match="Reading the LINQS files .*planetoid"):
        linqs = read_graph([str(shared_data / "cora")])
    planetoid = read_graph([str(shared_data / "cora" / "planetoid")])
    for graph in (linqs, planetoid):
        assert (len(graph.nodes.ids), graph.edges.shape[1]) == (2708, 5278)
        assert len(set(graph.nodes.labels) - {""}) == 7
        assert sum(map(np.count_nonzero, graph.nodes.features.values())) == 49216
    assert sorted(np.bincount(linqs.edges.ravel())) == sorted(np.bincount(planetoid.edges.ravel()))
    assert [*map(planetoid.nodes.parts.count, ("train", "valid", "test"))] == [140, 500, 1000]


def test_an_archive_may_be_given_beside_a_file_from_it(tmp_path):
    with zipfile.ZipFile(tmp_path / "toy.zip", "w") as archive:
        for name, text in LINQS.items():
            archive.writestr(f"toy/{name}", text)
    (tmp_path / "toy.cites").write_text(LINQS["toy.cites"])
    graph = read_graph([str(tmp_path / "toy.zip"), str(tmp_path / "toy.cites")])
    assert graph.nodes.ids == ["35", "ab"]
