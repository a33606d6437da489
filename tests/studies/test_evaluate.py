import pytest
import sacrebleu

import regard
from regard.data.corpus import Pair
from regard.data.pairs import read_pairs
from regard.data.split import split
from regard.training import files, folder
from tests.workbench import succeeds, train, write_lines, write_pairs

pytestmark = pytest.mark.filterwarnings("ignore:.*length cap")


@pytest.fixture(scope="module")
def splits(corpus):
    return split(read_pairs([corpus]).pairs)


@pytest.mark.pitfall("E2")
def test_the_test_part_scores_as_it_did_after_training_at_any_batch_size(run, splits, tmp_path):
    stored = files.read_json(run / folder.RESULTS)["runs"][0]
    found = regard.evaluate(run, write_pairs(tmp_path / "t.tsv", splits.test), batch_size=7)
    assert found == {key: stored[key] for key in found}
    assert sum(bucket["count"] for bucket in found["by_length"]) == len(splits.test)


@pytest.mark.pitfall("E3")
def test_overlap_with_the_training_data_is_shown_beside_the_score(run, splits, tmp_path):
    seen = [Pair(pair.source.upper(), pair.target) for pair in splits.train[:3]]
    data = write_pairs(tmp_path / "t.tsv", seen + splits.test[:7])
    assert "3 of 10" in succeeds("evaluate", run, "--data", data).out


@pytest.mark.pitfall("E4")
@pytest.mark.parametrize("vocabulary", [259, 600])
def test_scores_are_of_plain_text_whatever_the_vocabulary(corpus, splits, tmp_path, vocabulary):
    outcome = train(corpus, tmp_path, vocabulary=vocabulary, steps=20, lr=0.02)
    outputs = (tmp_path / folder.OUTPUTS).read_text("utf-8").splitlines()
    references, (run,) = [[pair.target for pair in splits.test]], outcome["runs"]
    assert outcome["data"]["vocabulary"] == vocabulary
    assert run["metrics"]["chrf"] > 0
    for name, metric in (("bleu", sacrebleu.BLEU()), ("chrf", sacrebleu.CHRF())):
        assert run["metrics"][name] == metric.corpus_score(outputs, references).score
        assert run["signatures"][name] == str(metric.get_signature())


def test_pairs_that_run_the_other_way_are_refused(pairs, tmp_path):
    table = write_pairs(tmp_path / "pairs.tsv", [Pair("english", "french"), *pairs[:30]])
    run = train(table, tmp_path / "run", columns="french,english").folder
    english = write_lines(tmp_path / "test.en", [pairs[0].source])
    french = write_lines(tmp_path / "test.fr", [pairs[0].target])
    for data in (table, [english, french]):
        with pytest.raises(regard.RegardError, match=r"en to fr, but .* fr to en"):
            regard.evaluate(run, data)
    with pytest.raises(regard.RegardError, match=r"fr to en, but .* en to fr"):
        train(table, tmp_path / "other", test=[french, english])
    succeeds("evaluate", run, "--data", french, "--data", english, "--beam", 1)
