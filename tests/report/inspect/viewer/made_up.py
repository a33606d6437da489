"""Findings from random vectors, and ways to read the page that shows them."""

import math
import re
from dataclasses import replace

import torch

from regard.report.inspect.findings import Embedded, Findings, Map, Neighbour, Reading, Tokens

VIEWS = ["grid", "map", "lines", "token", "rank", "rollout", "similarity", "embeddings", "compare"]


def tokens(labels, stages=3, dim=8):
    """A label that starts with "##" continues a word, and one in brackets is special."""
    words, word_of = [], []
    for label in labels:
        words += [words.pop() + label[2:] if label.startswith("##") else label]
        word_of.append(len(words) - 1)
    special = [label.startswith("[") for label in labels]
    return Tokens(labels, word_of, words, special, torch.randn(stages, len(labels), dim))


def attention(sequences, site, depth, heads=3, dim=4, bias=0.0, scale=0.5):
    queries = "target" if site in ("decoder", "cross") else next(iter(sequences))
    keys = "source" if site == "cross" else queries
    rows, columns = len(sequences[queries].labels), len(sequences[keys].labels)
    q, k, v = (torch.randn(heads, length, dim) for length in (rows, columns, columns))
    scores = q @ k.mT * scale + bias
    if site == "decoder":
        scores = scores + torch.full((rows, columns), -math.inf).triu(1)
    names = f"{site}.{depth}", site, depth, "scaled-dot", queries, keys
    return Map(*names, scores.softmax(-1), False, scores, q, k, v, scale)


def encoded(labels, layers=2, **sizes):
    sequences = {"text": tokens(labels, layers + 1)}
    maps = [attention(sequences, "self", depth, **sizes) for depth in range(layers)]
    return Reading(" ".join(labels), "", sequences, maps)


def translated(source, target):
    sequences = {"source": tokens(source), "target": tokens(target)}
    sites = ("encoder", "decoder", "cross")
    maps = [attention(sequences, site, depth) for site in sites for depth in range(2)]
    return Reading(" ".join(source), " ".join(target), sequences, maps)


def found(*readings):
    labels = dict.fromkeys(next(iter(readings[0].tokens.values())).labels[:12])
    embeddings = [
        Embedded(
            label,
            (float(i), float(i % 3)),
            [
                Neighbour(f"{label}~{n}", 0.9 - 0.1 * n - 0.01 * i, (i + 0.3, n + 0.5))
                for n in range(3)
            ],
        )
        for i, label in enumerate(labels)
    ]
    return Findings("made-up", list(readings), embeddings, [])


def with_weights(reading, weights, **changes):
    """One layer that has these weights and nothing else."""
    bare = {"scores": None, "q": None, "k": None, "v": None}
    return replace(reading, maps=[replace(reading.maps[-1], weights=weights, **bare, **changes)])


def go(page, fragment):
    """Follow a link within the page, and return once it has been drawn."""
    page.evaluate(
        """fragment => new Promise(resolve => {
            addEventListener("hashchange", () => resolve(), {once: true});
            location.hash = fragment;
        })""",
        fragment,
    )


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def number(text):
    """The last number in a text."""
    last = re.findall(r"masked|−?\d*\.\d+", text)[-1]
    return -math.inf if last == "masked" else float(last.replace("−", "-"))


def numbers(page, selector):
    return torch.tensor([number(text) for text in texts(page, selector)])


def readouts(page, panel=0):
    """[row][column]: what is read out with the pointer where the two labels meet."""
    return (
        page.locator(".frame")
        .nth(panel)
        .evaluate(
            """frame => {
            const boxes = side => [...frame.querySelectorAll(`.${side} text`)]
                .map(label => label.getBoundingClientRect());
            return boxes("rows").map(row => boxes("columns").map(column => {
                const at = {clientX: column.x + column.width / 2, clientY: row.y + row.height / 2};
                frame.querySelector(".plot").dispatchEvent(new PointerEvent("pointermove", at));
                return document.getElementById("readout").textContent;
            }));
        }"""
        )
    )


def cells(page, panel=0):
    return torch.tensor([[number(text) for text in row] for row in readouts(page, panel)])


def assert_shown(shown, expected, decimals=4):
    torch.testing.assert_close(shown, expected, atol=0.51 * 10**-decimals + 1e-6, rtol=0)
