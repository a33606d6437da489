import csv
import hashlib
import json
from dataclasses import replace
from pathlib import Path

import pytest

from regard.data import public
from regard.errors import RegardError
from tests.mock_hosts import hosting
from tests.workbench import GRU, refusal, succeeds

pytestmark = pytest.mark.filterwarnings("ignore::regard.RegardWarning")
QUICKLY = "-m", GRU, "--steps", 1, "--batch-size", 256


@pytest.fixture
def host(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with hosting() as host:
        monkeypatch.setenv("REGARD_MIRROR", host.url)
        monkeypatch.setenv("REGARD_CACHE", str(tmp_path / "cache"))
        yield host


@pytest.fixture
def small(host, pairs, monkeypatch):
    """Generated pairs under the names of Multi30k's files: 40, 3 and 5 of them."""
    real, parts = public.SETS["multi30k"], {}
    for part, rows in {"data": pairs[:40], "valid": pairs[40:43], "test": pairs[43:48]}.items():
        parts[part] = {}
        for name, side in zip(real.parts[part], ("source", "target"), strict=True):
            data = "".join(f"{getattr(pair, side)}\n" for pair in rows).encode()
            host.files[f"{real.folder}/{name}"] = data
            parts[part][name] = hashlib.sha256(data).hexdigest()
    monkeypatch.setitem(public.SETS, "multi30k", replace(real, parts=parts))
    return public.SETS["multi30k"]


def sizes(folder):
    data = json.loads(Path(folder, "results.json").read_text("utf-8"))["data"]
    return data["train"], data["valid"], data["test"]


@pytest.mark.parametrize(
    ("name", "task", "count"),
    [
        ("multi30k", "translation", "29,000"),
        ("Shakespeare", "language", "1,115,394"),
        ("ETTh1", "forecast", "17,420"),
    ],
)
def test_each_set_comes_from_its_makers_commit_and_is_credited(
    host, shared_data, name, task, count
):
    with (shared_data / "MANIFEST.tsv").open(encoding="utf-8") as manifest:
        for row in csv.DictReader(manifest, delimiter="\t"):
            place = f"{row['upstream_repo']}/{row['commit']}/{row['upstream_path']}"
            host.files[place] = (shared_data / row["path"]).read_bytes()
    done = succeeds("data", task, "--data", name)
    assert count in done.out
    assert public.SETS[name.lower()].credit in done.err


def test_a_set_brings_its_own_parts_and_its_credit_to_the_report(host, small):
    succeeds("compare", "--data", "multi30k", *QUICKLY, "--out", "all")
    assert sizes("all") == (40, 3, 5)
    assert "Flickr30k" in Path("all/report.html").read_text("utf-8")

    succeeds("train", "--data", "multi30k", *QUICKLY, "--split", "30,4,6", "--out", "split")
    assert sizes("split") == (30, 4, 6)
    scored = json.loads(succeeds("evaluate", "split", "--data", "multi30k", "--json").out)
    assert scored["sentences"] == 5
    assert len(host.downloads) == 6


def test_the_cache_serves_with_no_server_and_a_damaged_copy_is_fetched_again(host, small):
    source, _ = map(Path, small.fetch("test"))
    intact = source.read_bytes()
    source.write_bytes(intact[:-9])
    small.fetch("test")
    assert (source.read_bytes(), len(host.downloads)) == (intact, 3)

    host.stop()
    assert small.fetch("test")[0] == str(source)
    with pytest.raises(RegardError, match=r"cannot be reached.*save it as .*val\.en\.gz"):
        small.fetch("valid")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("cut", "cut short"), ("corrupt", "checksum differs"), (404, "404"), (503, "503")],
)
def test_a_bad_reply_is_refused_and_leaves_nothing(host, small, fault, cause):
    host.fault = fault
    assert cause in refusal("data", "--data", "multi30k")
    assert not [path for path in Path("cache").rglob("*") if path.is_file()]
    host.fault = None
    succeeds("data", "--data", "multi30k")


def test_a_cache_that_cannot_be_written_is_named(small):
    Path("cache").touch()
    assert "REGARD_CACHE" in refusal("data", "--data", "multi30k")


def test_a_file_of_that_name_wins(host):
    Path("multi30k").write_text("one\tun\ntwo\tdeux\n", "utf-8")
    assert "deux" in succeeds("data", "--data", "multi30k", "--dump").out
    assert not host.downloads


def test_a_set_of_another_task_is_refused_before_any_download(host):
    assert "regard compare forecast --data etth1" in refusal("compare", "--data", "etth1")
    assert not host.downloads
