from regard.report.comparison.findings import cautions, leader
from regard.report.comparison.length import findings


def test_only_a_significant_lead_is_called_one(make_up):
    text = leader(make_up())
    assert text.startswith("gru:bahdanau has the highest BLEU")
    assert "significant over gru:luong-general (+5.8) and gru (+62.7)." in text
    assert "does not separate it from transformer." in text


def test_a_tie_has_no_winner(make_up):
    results = make_up(["a", "b"])
    results["models"][0]["bleu"] = 100
    assert leader(results) == "a and b share the highest BLEU, 100.0."


def test_length_is_said_to_matter_only_where_the_intervals_part(make_up):
    results = make_up(["gru"], buckets=2)
    assert "falls for gru (78.0 to 48.4)" in findings(results)[0]
    longest = results["models"][0]["by_length"][-1]
    longest["high"] = 80
    assert "no clear change for gru" in findings(results)[0]
    longest |= {"high": 48.4, "count": 1}
    assert "too few sentences" in findings(results)[0]


def test_one_seed_and_disagreeing_seeds_bring_a_caution(make_up):
    assert "One seed" in cautions(make_up())[0]
    assert "disagree on 1 of 6" in cautions(make_up(seeds=3))[0]
    assert not cautions(make_up(["gru", "gru:bahdanau"], seeds=3))
