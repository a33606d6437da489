from regard.data.pictures.album import Album
from regard.tasks.image.encoding import Encoding
from tests.pictures import noise


def test_the_facts_give_the_encoding_back_with_classes_in_natural_order():
    encoding = Encoding.learn(Album(noise(2, 3, 4, 8, 8), ["2", "10"], ["a", "b"]), {"10", "2"})
    assert encoding.labels == ["2", "10"] and Encoding.of(encoding.facts) == encoding


def test_a_channel_that_never_varies_is_not_divided_by_zero():
    assert Encoding.learn(Album(noise(1, 1, 8, 8) * 0, ["a"], ["a"]), {"a"}).deviation[0] > 0


def test_classes_of_one_name_stay_apart():
    facts = {"shape": [1, 8, 8], "mean": [0], "deviation": [1], "resampling": "bilinear"}
    encoding = Encoding.of(facts | {"labels": ["crane", "stork", "crane"]})
    assert encoding.labels == ["crane (0)", "stork", "crane (2)"]
