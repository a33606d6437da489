"""A small generated graph as tables, and tiny runs on it."""

import csv
import random

import pytest

import regard

TINY = "graph(dim=8, heads=2)"
HEADER = ["id", "age", "score", "team", "label"]


def node_rows(count=40):
    """Ids are text. `score` tells the label, and the last four nodes have none."""
    draw = random.Random(0)
    return [
        [
            f"n{7 * i}",
            draw.randint(20, 60),
            round(i % 2 + draw.gauss(0, 0.2), 2),
            draw.choice(["red", "green", "blue"]),
            ("cat", "dog")[i % 2] if i < count - 4 else "",
        ]
        for i in range(count)
    ]


def edge_rows(count=40):
    """Two rings, one for each label, with chords."""
    return [[f"n{7 * i}", f"n{7 * ((i + step) % count)}"] for i in range(count) for step in (2, 6)]


def write_table(path, header, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows] if header else rows)
    return path


def write_graph(folder, nodes=None, edges=None, header=HEADER, ends=("source", "target")):
    write_table(folder / "nodes.csv", header, node_rows() if nodes is None else nodes)
    write_table(folder / "edges.csv", ends, edge_rows() if edges is None else edges)
    return folder


def train_graph(data, out, model=TINY, **settings):
    quick = {"steps": 2, "validations": 1, "precision": "float32", "progress": False}
    return regard.train("graph", model, data=data, out=out, **quick | settings).folder


@pytest.fixture(scope="session")
def graph_run(tmp_path_factory):
    """A run that has learned the small graph, whose files are gone. Read only."""
    folder = tmp_path_factory.mktemp("graph")
    run = train_graph(write_graph(folder / "data"), folder / "run", steps=40)
    for file in (folder / "data").iterdir():
        file.unlink()
    return run
