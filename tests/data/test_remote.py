import json
from pathlib import Path

import pytest
from huggingface_hub import constants

from regard.data.remote import fetch
from regard.errors import RegardError
from tests.mock_hosts import COMMIT, DATASET, hosting
from tests.workbench import refusal, succeeds

HUB = f"hf://datasets/{DATASET}"


@pytest.fixture
def host(monkeypatch, tmp_path):
    with hosting() as host:
        host.files |= {
            "en-fr/train-0.tsv": b"one\tun\ntwo\tdeux\n",
            "en-fr/train-1.tsv": b"three\ttrois\n",
            "en-fr/test-0.tsv": b"four\tquatre\n",
            "en-de/train-0.tsv": b"one\teins\n",
        }
        template = host.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", host.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr("time.sleep", lambda seconds: None)  # The library's, between tries.
        yield host


def names(folder):
    return sorted(path.name for path in Path(folder).iterdir())


@pytest.mark.parametrize("revision", ["", "@main", f"@{COMMIT}"])
def test_a_file_is_read_and_no_other_is_downloaded(host, revision):
    dump = succeeds("data", "--data", f"{HUB}{revision}/en-fr/train-0.tsv", "--dump").out
    assert [json.loads(line)["target"] for line in dump.splitlines()] == ["un", "deux"]
    assert host.downloads == ["en-fr/train-0.tsv"]


def test_a_pattern_gives_only_its_files_though_others_are_cached(host):
    assert names(fetch(f"{HUB}/en-fr/")) == ["test-0.tsv", "train-0.tsv", "train-1.tsv"]
    assert names(fetch(f"{HUB}/en-fr/train-*")) == ["train-0.tsv", "train-1.tsv"]
    assert Path(fetch(f"{HUB}/en-fr/test-*")).read_bytes() == b"four\tquatre\n"
    assert len(host.downloads) == 3


def test_the_cache_serves_with_no_server(host):
    path = fetch(f"{HUB}/en-de/train-0.tsv")
    host.stop()
    assert fetch(f"{HUB}/en-de/train-0.tsv") == path
    with pytest.raises(RegardError, match="the cache lacks it"):
        fetch(f"{HUB}/en-fr/train-0.tsv")


@pytest.mark.parametrize("large", [False, True], ids=["git", "large file storage"])
@pytest.mark.parametrize(
    ("fault", "cause"), [("cut", "Cannot download"), ("corrupt", "corrupt"), (503, "503")]
)
def test_a_bad_reply_is_refused_and_the_next_try_succeeds(host, fault, cause, large):
    host.fault, host.large = fault, large
    assert cause in refusal("data", "--data", f"{HUB}/en-de/train-0.tsv")
    host.fault = None
    assert Path(fetch(f"{HUB}/en-de/train-0.tsv")).read_bytes() == b"one\teins\n"


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        (f"{HUB}/en-es", "has no en-es"),
        (f"{HUB}/../../other", "has no"),
        (f"{HUB}@old/en-fr", "no revision old"),
        ("hf://datasets/owner/other/a.tsv", "no dataset owner/other"),
        ("hf://owner/pairs/a.tsv", "hf://datasets/OWNER/NAME/PATH"),
    ],
)
def test_a_wrong_address_is_named(host, address, cause):
    assert cause in refusal("data", "--data", address)
    assert not host.downloads


def test_one_more_try_mends_every_corrupt_file(host):
    host.fault = "corrupt"
    assert "corrupt" in refusal("data", "--data", f"{HUB}/en-fr")
    host.fault = None
    assert len(list(Path(fetch(f"{HUB}/en-fr")).iterdir())) > 1
