import pytest

from regard import RegardError, RegardWarning
from regard.data.documents import read_documents
from regard.data.labelled import read_parts
from regard.data.pairs import read_pairs
from regard.data.series.reader import Reading, read_series
from regard.tasks.options import Options
from regard.tasks.translation.dataset import prepare
from tests.samples import DAYS, PAIRS, as_parquet, gzipped, json_lines, objects, sides, write

pytestmark = pytest.mark.filterwarnings("error")

NESTED = [{"translation": {"en": source, "fr": target}} for source, target in PAIRS]


def sharded(folder, records, name="train-0000{}-of-00002.parquet"):
    for number, some in enumerate((records[:2], records[2:])):
        content = as_parquet(some) if ".parquet" in name else gzipped(json_lines(some).encode())
        write(folder / name.format(number), content)
    return folder


@pytest.mark.parametrize(
    "name",
    [
        "train-0000{}-of-00002.parquet",
        "data/train-0000{0}-of-00002-9f{0}c.parquet",
        "part-0000{}-4b1e-c000.snappy.parquet",
        "000{}.parquet",
        "web-train.0000{}-of-00002.json.gz",
    ],
)
def test_shards_are_one_table(tmp_path, name):
    for clutter in ("README.md", "_SUCCESS", "dataset_infos.json", ".gitattributes"):
        write(tmp_path / clutter, "")
    assert sides(read_pairs([sharded(tmp_path, NESTED, name)])) == PAIRS


def test_every_reader_of_tables_takes_shards(tmp_path):
    texts = [source for source, _ in PAIRS]
    folder = sharded(tmp_path / "a", [{"text": t, "label": n % 2} for n, t in enumerate(texts)])
    write(folder / "test.jsonl", json_lines([{"text": "Held out", "label": 1}]))
    parts = read_parts(folder, None, None)
    assert {part: [row.source for row in each.rows] for part, each in parts.items()} == {
        "train": texts,
        "test": ["Held out"],
    }
    with pytest.warns(RegardWarning, match="Only the training files"):
        assert list(read_documents([folder]).documents) == texts
    days = sharded(tmp_path / "b", objects([("date", "a", "b"), *DAYS]))
    assert read_series(days, Reading()).values.tolist() == [list(day[1:]) for day in DAYS]


def test_each_flag_takes_its_own_part_of_a_folder(tmp_path):
    held = [{"translation": {"en": "Held out.", "fr": "À part."}}]
    write(sharded(tmp_path, NESTED) / "test-00000-of-00001.parquet", as_parquet(held))
    with pytest.warns(RegardWarning, match="--test each take their own part"):
        dataset = prepare(Options(data=tmp_path, test=tmp_path, vocabulary=270))
    assert (len(dataset.train), [pair.target for pair in dataset.test]) == (5, ["À part."])
    with pytest.raises(RegardError, match="has no valid part"):
        read_pairs([tmp_path], part="valid")


def test_a_missing_shard_gets_a_notice(tmp_path):
    (sharded(tmp_path, NESTED) / "train-00001-of-00002.parquet").unlink()
    with pytest.warns(RegardWarning, match="only 1 of 2 shards"):
        assert sides(read_pairs([tmp_path])) == PAIRS[:2]


def test_tables_that_are_not_shards_are_not_joined(tmp_path):
    with pytest.raises(RegardError, match="holds two files"):
        read_pairs([sharded(tmp_path / "a", NESTED, "take{}.parquet")])
    sharded(tmp_path / "b" / "en-fr", NESTED), sharded(tmp_path / "b" / "de-en", NESTED)
    with pytest.raises(RegardError, match="only the folders de-en, en-fr"):
        read_pairs([tmp_path / "b"])
