import numpy as np

from regard.data.series.generated import generate


def test_each_spell_repeats_itself_at_a_distance_of_its_own():
    values, best = generate().values[:, 0], set()
    for spell in values[:4000].reshape(10, 400):
        likeness = {lag: np.corrcoef(spell[lag:], spell[:-lag])[0, 1] for lag in range(1, 25)}
        assert max(likeness.values()) > 0.9
        best.add(max(likeness, key=likeness.get))
    assert len(best) > 4
    assert (generate().values[:, 0] == values).all()
