"""A small generated file for every reader, with a way to read it into plain values."""

import csv
import gzip
import io
import json
import random
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache
from xml.sax.saxutils import escape

import numpy as np
import openpyxl
import pyarrow as pa
from pyarrow import parquet

from regard.data.documents import read_documents
from regard.data.graphs.files import read_graph
from regard.data.labelled import read_parts, read_texts
from regard.data.pairs import read_pairs
from regard.data.series.reader import Reading, read_series
from regard.data.text import read_lines

PAIRS = [
    ("The cat sleeps.", "Le chat dort."),
    ('"Hello," she said.', "« Bonjour », dit-elle."),
    ("Yes, it is late; go.", "Oui, il est tard ; va."),
    ('"Stop!"', '"Arrête !"'),
    ("It costs 3.50 euros.", "Ça coûte 3,50 euros."),
]
_random = random.Random(0)
REVIEWS = [
    (f"{target} Très {n}.", ("bon", "raté")[n % 2]) for n, (_, target) in enumerate(PAIRS * 2)
]
DAYS = [
    (date(2024, 1, 10) + timedelta(n), round(_random.uniform(900, 3000), 2), _random.randrange(50))
    for n in range(8)
]
NODES = [(f"é{n}", 20.5 + n * n, ("Nîmes", "Lyon")[n % 3 > 0], "ab"[n % 2]) for n in range(8)]
EDGES = [(f"é{n}", f"é{(3 * n + 1) % 8}") for n in range(8)]


def delimited(rows, separator=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, **{"lineterminator": "\n"} | options).writerows(rows)
    return text.getvalue()


def objects(rows):
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


def json_lines(records):
    return "".join(json.dumps(each, ensure_ascii=False, default=str) + "\n" for each in records)


def as_parquet(records, metadata=None, **options):
    data = io.BytesIO()
    parquet.write_table(pa.Table.from_pylist(records, metadata=metadata), data, **options)
    return data.getvalue()


def workbook(**sheets):
    book, data = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
    book.save(data)
    return data.getvalue()


def zipped(members):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return data.getvalue()


def gzipped(data):
    return gzip.compress(data, mtime=0)


def tmx(*units, source="en"):
    """Each unit maps languages to the XML of their segments."""
    body = "".join(
        "<tu>"
        + "".join(f'<tuv xml:lang="{tag}"><seg>{text}</seg></tuv>' for tag, text in unit.items())
        + "</tu>\n"
        for unit in units
    )
    return (
        '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE tmx SYSTEM "tmx14.dtd">\n'
        f'<tmx version="1.4"><header srclang="{source}"/><body>\n{body}</body></tmx>\n'
    )


def xliff1(body):
    return (
        '<?xml version="1.0"?>\n<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">'
        f'<file source-language="en-US" target-language="fr"><body>\n{body}</body></file></xliff>\n'
    )


def xliff2(body):
    return (
        '<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.0" srcLang="en" '
        f'trgLang="fr-CA"><file id="f">\n{body}</file></xliff>\n'
    )


def po(body, language="fr", plural="n > 1"):
    return (
        f'# Generated.\nmsgid ""\nmsgstr ""\n"Language: {language}\\n"\n'
        '"Content-Type: text/plain; charset=UTF-8\\n"\n'
        f'"Plural-Forms: nplurals=2; plural=({plural});\\n"\n\n{body}'
    )


def sides(corpus):
    return [(pair.source, pair.target) for pair in corpus.pairs]


def _pairs(path):
    return sides(read_pairs([path]))


def _aligned(path):
    (source := path.with_name("source.en")).write_text("".join(f"{s}\n" for s, _ in PAIRS))
    return sides(read_pairs([source, path]))


def _text(path):
    return list(read_documents([path], "lines").documents)


def _reviews(path):
    return [(row.source, row.target) for row in read_parts(path, None, None)["train"].rows]


def _series(path):
    series = read_series(path, Reading())
    return [(day.date(), *row) for day, row in zip(series.dates, series.values, strict=True)]


def _graph(path, name, rows):
    (other := path.with_name(name)).write_text(delimited(rows), "utf-8")
    return read_graph([str(path), str(other)], directed=True)


def _nodes(path):
    nodes = _graph(path, "edges.csv", [("source", "target"), *EDGES]).nodes
    return list(zip(nodes.ids, *nodes.features.values(), nodes.labels, strict=True))


def _edges(path):
    graph = _graph(path, "nodes.csv", [("id", "age", "city", "label"), *NODES])
    return [tuple(edge) for edge in np.array(graph.nodes.ids)[graph.edges.T].tolist()]


def _linqs(path):
    (cites := path.with_name("papers.cites")).write_text("1\t2\n")
    nodes = read_graph([str(path), str(cites)]).nodes
    return list(zip(nodes.ids, *nodes.features.values(), nodes.labels, strict=True))


def _planetoid(path):
    path.with_name("net.txt").write_text("0\t1\t1\n")
    path.with_name("label.txt").write_text("0\t3\n")
    return {name: list(c) for name, c in read_graph([str(path.parent)]).nodes.features.items()}


@dataclass(frozen=True)
class Sample:
    read: Callable  # Of a path.
    content: str | bytes
    expected: list | dict


# For each reader of tables: its header, and its rows, which are also what it must give.
TABLES = {
    "pairs": (_pairs, ("en", "fr"), PAIRS),
    "reviews": (_reviews, ("review", "label"), REVIEWS),
    "series": (_series, ("date", "sales", "région"), DAYS),
    "nodes": (_nodes, ("id", "age", "city", "label"), NODES),
    "edges": (_edges, ("source", "target"), EDGES),
}
_FORMATS = {
    "csv": delimited,
    "tsv": lambda rows: "".join("\t".join(map(str, row)) + "\n" for row in rows),
    "jsonl": lambda rows: json_lines(objects(rows)),
    "json": lambda rows: json.dumps(objects(rows), ensure_ascii=False, default=str, indent=1),
    "parquet": lambda rows: as_parquet(objects(rows)),
    "xlsx": lambda rows: workbook(Sheet=rows),
}


@cache
def samples():
    """By the name of the file."""
    found = {
        f"{name}.{suffix}": Sample(read, write([header, *rows]), rows)
        for name, (read, header, rows) in TABLES.items()
        for suffix, write in _FORMATS.items()
    }
    escaped = [(escape(source), escape(target)) for source, target in PAIRS]
    both = [f"<source>{source}</source><target>{target}</target>" for source, target in escaped]
    strings = [[json.dumps(text, ensure_ascii=False) for text in pair] for pair in PAIRS]
    nested = [{"id": n, "translation": {"en": s, "fr": t}} for n, (s, t) in enumerate(PAIRS)]
    of_pairs = {
        "memory.tmx": tmx(*({"en": source, "fr": target} for source, target in escaped)),
        "one.xlf": xliff1("".join(f"<trans-unit>{each}</trans-unit>\n" for each in both)),
        "two.xlf": xliff2("".join(f"<unit><segment>{each}</segment></unit>\n" for each in both)),
        "messages.po": po("".join(f"#: a.py:1\nmsgid {s}\nmsgstr {t}\n\n" for s, t in strings)),
        "nested.jsonl": json_lines(nested),
        "nested.parquet": as_parquet(nested),
    }
    found |= {name: Sample(_pairs, content, PAIRS) for name, content in of_pairs.items()}
    lines = [target for _, target in PAIRS]
    text, records = "".join(f"{line}\n" for line in lines), [{"text": line} for line in lines]
    papers = [(str(n), n % 2, 1, "Théorie" if n % 3 else "Règles") for n in range(4)]

    def to_label(path):
        return list(read_texts(path, None, None))

    return found | {
        "target.fr": Sample(_aligned, text, PAIRS),
        "book.txt": Sample(_text, text, lines),
        "book.jsonl": Sample(_text, json_lines(records), lines),
        "book.parquet": Sample(_text, as_parquet(records), lines),
        "to-translate.txt": Sample(read_lines, text, lines),
        "to-label.txt": Sample(to_label, text, lines),
        "to-label.csv": Sample(to_label, delimited([("n", "text"), *enumerate(lines)]), lines),
        "to-label.parquet": Sample(to_label, as_parquet(records), lines),
        "papers.content": Sample(_linqs, _FORMATS["tsv"](papers), papers),
        "feature.txt": Sample(
            _planetoid, "0\t2:0.5 7:1\n1\t7:2\n", {"word 2": [0.5, 0], "word 7": [1, 2]}
        ),
    }


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path
