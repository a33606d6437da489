import re

from regard.data.reviews import generate_reviews

PRAISE = r"good|great|lovely|fresh|delicious|excellent|tasty|superb"


def test_each_label_follows_from_the_stated_rule():
    rows = generate_reviews(500).rows
    assert len({row.source for row in rows}) == 500
    assert 200 < sum(row.target == "positive" for row in rows) < 300
    for row in rows:
        clause = [c for c in row.source.lower().split(", ") if not c.startswith("although")][-1]
        liked = bool(re.search(PRAISE, clause)) != bool(re.search("not|nobody", clause))
        assert row.target == ("positive" if liked else "negative")
