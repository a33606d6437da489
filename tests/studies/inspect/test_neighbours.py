import json

import pytest
import torch

import regard
from regard import RegardError
from tests.browser import AWKWARD, browser, open_page  # noqa: F401
from tests.graphs import TINY, graph_run, node_rows, train_graph, write_graph  # noqa: F401
from tests.workbench import refusal, succeeds

# ruff: noqa: F811


def applied(run):
    """[layer, head, query, key], and the ids."""
    model = regard.load(run)
    with regard.record(model.network) as maps:
        model.predict()
    return torch.cat(list(maps.values())), model.own_graph.ids


@pytest.mark.parametrize("spec", ["gat", "scaled-dot + sparsemax", "graphormer"])
def test_the_weights_are_those_applied_on_both_hops(tmp_path, spec):
    run = train_graph(write_graph(tmp_path / "data"), tmp_path / "run", f"{TINY}:{spec}")
    (dense, ids), found = applied(run), json.loads(regard.inspect(run, "n14").json())
    own = {
        "sources": [node["id"] for node in found["neighbours"]],
        "weights": [layer["weights"] for layer in found["layers"]],
    }
    assert set(found["second_hop"]) == {"n0", "n28", "n56", "n252"}
    for node, row in (found["second_hop"] | {"n14": own}).items():
        spread = torch.zeros(2, 2, 40)
        spread[..., [*map(ids.index, row["sources"])]] = torch.tensor(row["weights"])
        torch.testing.assert_close(spread, dense[:, :, ids.index(node)])


def test_the_terminal_shows_a_chosen_layers_heads(graph_run, tmp_path):
    done = succeeds("inspect", graph_run, "n14", "--layer", 1, "--out", tmp_path / "page.html")
    (itself,) = [line.split() for line in done.out.splitlines() if line.startswith("itself")]
    weights = applied(graph_run)[0][0, :, 2, 2]
    assert itself == ["itself", "cat", "cat", *(f"{weight:.3f}" for weight in weights)]


def test_what_cannot_be_shown_is_refused(graph_run, tmp_path):
    assert "has no node 'n1'. Give an id, such as n0" in refusal("inspect", graph_run, "n1")
    assert "no head 3. It must be from 1 to 2" in refusal("inspect", graph_run, "n0", "--head", 3)
    with pytest.raises(RegardError, match="no attention to inspect"):
        regard.inspect(train_graph(write_graph(tmp_path / "data"), tmp_path / "run", "mean"), "n0")


def cells(page):
    return [row.split("\t") for row in page.locator("tbody tr").all_inner_texts()]


def test_the_page_shows_each_head_and_walks_to_a_neighbour_and_back(graph_run, open_page):
    (dense, ids), page = applied(graph_run), open_page(regard.inspect(graph_run, "n14").html())
    assert page.locator("svg .walkable").count() == 4 + 4 * 4
    page.select_option("[name=layer]", "1")
    page.locator("#caption", has_text="no second hop").wait_for()
    page.get_by_role("button", name="n28").click()
    page.locator("h1", has_text="n28").wait_for()
    assert len(cells(page)) == 5
    for name, mean, _, _, *weights in cells(page):
        source = (
            4
            if name.startswith("itself")
            else next(i for i in range(39, -1, -1) if name.startswith(ids[i]))
        )
        expected = dense[0, :, 4, source]
        assert [*map(float, [mean, *weights])] == pytest.approx(
            [float(expected.mean()), *expected.tolist()], abs=7e-4
        )
    page.go_back()
    page.locator("h1", has_text="n14").wait_for()


def test_the_page_works_in_a_notebooks_frame(graph_run, open_page):
    frame = open_page(regard.inspect(graph_run, "n14")._repr_html_()).frame_locator("iframe")
    frame.get_by_role("button", name="n28").click()
    assert frame.locator("h1").inner_text() == "Node n28"


def test_a_hub_of_another_graph_sums_its_rest_and_names_stay_text(graph_run, tmp_path, open_page):
    rows = node_rows(300)
    rows[0][0] = AWKWARD
    data = write_graph(tmp_path, rows, [[AWKWARD, row[0]] for row in rows[1:]])
    found = regard.inspect(graph_run, AWKWARD, data=data)
    assert found.weights["layers.1.mixer.attention"].shape == (2, 300)
    page = open_page(found.html(), viewport={"width": 360, "height": 700})
    assert page.inner_text("h1") == f"Node {AWKWARD}"
    assert "of 299 others" in page.inner_text("#caption")
    assert page.locator("tbody td").first.evaluate("e => e.getBoundingClientRect().right") <= 360
    rows = cells(page)
    assert (len(rows), rows[-1][0]) == (101, "200 more, together")
    assert sum(float(row[4]) for row in rows) == pytest.approx(1, abs=0.05)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_a_node_that_no_edge_reaches_attends_to_nothing(tmp_path, open_page):
    data = write_graph(tmp_path / "data", edges=[["n0", "n7"], ["n7", "n14"]])
    run = train_graph(data, tmp_path / "run", f"{TINY}:graph-transformer", directed=True)
    found = regard.inspect(run, "n0")
    assert json.loads(found.json())["neighbours"] == []
    assert "attends to nothing" in open_page(found.html()).inner_text("#caption")
