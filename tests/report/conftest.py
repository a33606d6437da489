"""Made-up results. Their numbers are for layout only: nothing here was measured."""

import itertools
import math
import random

import pytest

from tests.browser import browser, open_page  # noqa: F401

NAMES = ("gru", "gru:bahdanau", "gru:luong-general", "transformer")
SPANS = ((3, 10), (11, 20), (21, 30), (31, 40), (41, 50), (51, 60), (61, 140))
ENGLISH = ["the", "black", "cat", "that", "my", "neighbour", "feeds", "sees", "a", "bird"]
FRENCH = ["le", "chat", "noir", "que", "mon", "voisin", "nourrit", "voit", "un", "oiseau"]


def scored(bleu, margin, ceiling=math.inf, floor=-math.inf):
    return {"bleu": bleu, "low": max(bleu - margin, floor), "high": min(bleu + margin, ceiling)}


def summary(index, name, spans, seeds):
    start, slope = [(78, 0.62), (100, 1), (98, 0.98), (99.8, 0.999)][index % 4]
    by_length = []
    for b, (first, last) in enumerate(spans):
        bleu = (start - 11 * (index // 4)) * slope**b
        score = scored(bleu, min(3.5, (100 - bleu) / 2), 100, 0)
        by_length.append({"from": first, "to": last, "count": 240 - 30 * b, **score})
    bleu = sum(b["bleu"] for b in by_length) / len(spans)
    return {
        "model": name,
        "seeds": list(range(seeds)),
        **scored(bleu, min(1.6, (100 - bleu) / 2), 100, 0),
        "seed_sd": 0.8 if seeds > 1 else None,
        "chrf": (bleu + 100) / 2,
        "by_length": by_length,
    }


def run(index, model, seed):
    curve = []
    for step in range(50, 1001, 50):
        loss = 5 * math.exp(-step / (90 + 30 * index + 9 * seed)) + (100.6 - model["bleu"]) / 60
        point = {"step": step, "seconds": step * (0.035 + 0.012 * index), "train_loss": loss}
        curve.append(point | {"valid_loss": None if step % 100 else 1.1 * loss})
    return {
        "model": model["model"],
        "resolved": f"{model['model']}(layers=1, dim=128, dropout=0.1)",
        "seed": seed,
        "parameters": 612_480 + 70_016 * index,
        "steps": 1000,
        "seconds": curve[-1]["seconds"],
        "backends": ["native"] if index else [],
        "metrics": {"bleu": model["bleu"], "chrf": model["chrf"]},
        "by_length": model["by_length"],
        "sentences": sum(b["count"] for b in model["by_length"]),
        "overlap": 0,
        "signatures": {
            "bleu": "nrefs:1|case:mixed|eff:no|tok:13a|smooth:exp|version:2.5.1",
            "chrf": "nrefs:1|case:mixed|eff:yes|nc:6|nw:0|space:no|version:2.5.1",
        },
        "beam": 4,
        "folder": f"{index}-{seed}",
        "curve": curve,
        "cost": {
            "train_tokens_per_second": 768 / (0.035 + 0.012 * index),
            "translate_sentences_per_second": 610 / (1 + index),
            "peak_memory_bytes": 31_000_000 + 9_400_000 * index,
            "cache_bytes": 512 + 51_200 * index,
        },
    }


def difference(ahead, behind):
    gap, seeds = ahead["bleu"] - behind["bleu"], len(ahead["seeds"])
    pairs = zip(ahead["by_length"], behind["by_length"], strict=True)
    return {
        "ahead": ahead["model"],
        "behind": behind["model"],
        **scored(gap, 1),
        "p": 0.002 if gap > 1 else 0.41,
        "significant": gap > 1,
        "seed_sd": 0.9 if seeds > 1 else None,
        "seeds_ahead": seeds if gap > 1 else max(1, seeds - 1),
        "by_length": [a | scored(a["bleu"] - b["bleu"], 2.5) for a, b in pairs],
    }


def sample(span, words, names, rng):
    links = [[i + {1: 1, 2: -1}.get(i % 10, 0), i] for i in range(words)]
    links = [link for link in links if link[0] < words]
    reference = " ".join(FRENCH[i % 10] for i in range(words))

    def weights(peak):
        row = [rng.random() * math.exp(-abs(j - peak)) + 2 * (j == peak) for j in range(words)]
        total = sum(row) / 0.97
        return [weight / total for weight in row]

    peaks = {row: column for column, row in links}
    outputs = [
        {
            "model": name,
            "text": reference,
            "alignment": [weights(peaks.get(i, i)) for i in range(words)] if index else None,
        }
        for index, name in enumerate(names)
    ]
    return {
        "from": span[0],
        "to": span[1],
        "source": " ".join(ENGLISH[i % 10] for i in range(words)),
        "reference": reference,
        "links": links,
        "outputs": outputs,
    }


def make_up(names=NAMES, buckets=5, seeds=1):
    spans, rng = SPANS[:buckets], random.Random(0)
    models = [summary(i, name, spans, seeds) for i, name in enumerate(names)]
    runs = [run(i, model, seed) for i, model in enumerate(models) for seed in range(seeds)]
    ranked = sorted(models, key=lambda model: -model["bleu"])
    return {
        "format": 1,
        "task": "translation",
        "data": {
            "name": "made-up English-French",
            "generated": True,
            "train": 30_000,
            "valid": 500,
            "test": runs[0]["sentences"],
            "dropped": {"empty": 2, "too long": 14},
            "vocabulary": 640,
        },
        "terms": {"steps": 1000, "minutes": None, "batch_size": 768, "matched_parameters": False},
        "machine": {
            "processor": "Made-up CPU",
            "threads": 2,
            "device": "cpu",
            "torch": "2.10.0",
            "regard": "0.1.0",
        },
        "notices": ["These numbers are made up."],
        "runs": runs,
        "models": models,
        "differences": [difference(*pair) for pair in itertools.combinations(ranked, 2)],
        "samples": [
            sample(span, words, names, rng)
            for span in spans
            for words in (min(span[1], 100), span[0] + 2)
        ],
    }


@pytest.fixture(name="make_up")
def make_up_fixture():
    return make_up
