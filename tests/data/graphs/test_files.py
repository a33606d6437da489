import shutil

import openpyxl
import pytest

from regard import RegardError, RegardWarning
from regard.data.graphs.files import read_graph
from tests.graphs import HEADER, edge_rows, node_rows, write_graph, write_table

pytestmark = pytest.mark.filterwarnings("error::regard.RegardWarning")


def content(*paths, **settings):
    graph = read_graph([str(path) for path in paths], **settings)
    features = {name: list(column) for name, column in graph.nodes.features.items()}
    return graph.nodes.ids, graph.nodes.labels, features, graph.edges.tolist()


@pytest.fixture
def folder(tmp_path):
    return write_graph(tmp_path / "graph")


def test_a_folder_gives_ids_labels_features_and_edges(folder):
    ids, labels, features, edges = content(folder)
    assert (ids[:2], labels[:2], labels[-1]) == (["n0", "n7"], ["cat", "dog"], "")
    assert features == {
        name: [row[column] for row in node_rows()] for column, name in enumerate(HEADER[1:4], 1)
    }
    found = {frozenset((ids[a], ids[b])) for a, b in zip(*edges, strict=True)}
    assert found == set(map(frozenset, edge_rows()))


def test_a_zip_reads_like_its_folder_and_may_lie_inside_it(folder, tmp_path):
    expected, packed = content(folder), shutil.make_archive(tmp_path / "packed", "zip", folder)
    assert content(packed) == expected
    shutil.move(packed, folder)
    (folder / "README.txt").write_text("Nodes and edges.")
    (folder / "plot.png").write_bytes(b"\x89PNG\0")
    assert content(folder) == expected


@pytest.mark.parametrize("titles", [("Edges", "Nodes"), ("Sheet1", "Sheet2")])
def test_a_workbook_holds_both_tables(folder, tmp_path, titles):
    book = openpyxl.Workbook()
    tables = [("source", "target"), *edge_rows()], [HEADER, *node_rows()]
    for title, rows in zip(titles, tables, strict=True):
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "links.xlsx")
    assert content(tmp_path / "links.xlsx") == content(folder)


@pytest.mark.parametrize("ends", [("source", "target"), ("who", "whom"), None])
def test_two_files_may_come_in_either_order_under_any_names(folder, tmp_path, ends):
    nodes = write_table(tmp_path / "a.csv", HEADER, node_rows())
    edges = write_table(tmp_path / "b.csv", ends, edge_rows())
    assert content(nodes, edges) == content(edges, nodes) == content(folder)


def test_an_edge_list_may_be_cut_by_spaces_and_have_weights(folder):
    expected = content(folder)
    (folder / "edges.csv").unlink()
    (folder / "edges.txt").write_text("".join(f"{a} {b} 1\n" for a, b in edge_rows()))
    assert content(folder) == expected


def test_edges_that_are_left_out_are_counted_by_reason(tmp_path):
    extra = [["n0", "n14"], ["n14", "n0"], ["n7", "n7"], ["n0", "stranger"], ["n0", ""]]
    folder = write_graph(tmp_path, edges=edge_rows() + extra)
    reasons = ["edge with a blank end", "edge to an unknown node", "self-loop", "repeated edge"]
    with pytest.warns(RegardWarning, match="1 of 85 edges .* 'stranger'"):
        both, one = (read_graph([str(folder)], directed=directed) for directed in (False, True))
    assert both.dropped == dict.fromkeys([*reasons, "reverse of another edge"], 1)
    assert one.dropped == dict.fromkeys(reasons, 1)
    assert (both.edges.shape[1], one.edges.shape[1]) == (80, 81)


def test_a_directed_edge_runs_from_source_to_target_whatever_the_columns_order(tmp_path):
    folder = write_graph(tmp_path, edges=[["n0", "n7"], ["n0", "n14"]], ends=["Target", "Source"])
    assert content(folder, directed=True)[3] == [[1, 2], [0, 0]]
    assert content(folder, directed=True, columns="source=Target,target=2")[3] == [[0, 0], [1, 2]]


def test_edges_that_join_no_nodes_are_refused(tmp_path):
    with pytest.raises(RegardError, match=r"such as '1'; the nodes' ids look like 'n0'"):
        content(write_graph(tmp_path, edges=[[1, 2], [2, 3]]))


def test_unclear_ends_are_asked_for(tmp_path):
    rows = [[a, b, b] for a, b in edge_rows()]
    folder = write_graph(tmp_path, edges=rows, ends=["from", "via", "until"])
    with pytest.raises(RegardError, match="which two columns"):
        content(folder)
    assert len(content(folder, columns="source=from,target=until")[3][0]) == 80


def test_one_table_or_too_many_are_refused(folder):
    with pytest.raises(RegardError, match=r"holds one table\. A graph is a table of nodes and"):
        content(folder / "edges.csv")
    shutil.copy(folder / "edges.csv", folder / "old-edges.csv")
    with pytest.raises(RegardError, match="holds 3 tables"):
        content(folder)


@pytest.mark.parametrize("attributes", ["{}", "{'weight': 4}", "{'weight': 4, 'kind': 'a b'}"])
def test_an_edge_list_may_be_as_networkx_writes_it(folder, attributes):
    expected = content(folder)
    (folder / "edges.csv").unlink()
    lines = [f"{a} {b} {attributes if n % 3 else {}}\n" for n, (a, b) in enumerate(edge_rows(), 1)]
    (folder / "edges.txt").write_text("".join(lines))
    assert content(folder) == expected


def test_ends_with_no_header_are_asked_for_by_number(tmp_path):
    folder = write_graph(tmp_path, edges=[[*ends, 1, 2] for ends in edge_rows()], ends=None)
    with pytest.raises(RegardError, match="--columns source=1,target=2"):
        content(folder)
    assert len(content(folder, columns="source=1,target=2")[3][0]) == 80


def test_graphml_is_to_be_exported_as_tables(tmp_path):
    (path := tmp_path / "club.graphml").write_text("<?xml version='1.0'?><graphml/>")
    with pytest.raises(RegardError, match=r"club\.graphml is in a format that is not read.* CSV"):
        content(path)
