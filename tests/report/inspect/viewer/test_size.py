from regard.report.inspect.findings import Reading
from regard.report.inspect.viewer import render
from tests.report.inspect.viewer.made_up import attention, found, tokens


def test_512_tokens_of_a_model_the_size_of_bert_take_under_50_megabytes():
    sequences = {"text": tokens([f"w{i}" for i in range(512)], stages=13, dim=768)}
    maps = [
        attention(sequences, "self", depth, heads=12, dim=64, scale=1 / 8) for depth in range(12)
    ]
    page = render(found(Reading("", "", sequences, maps)))
    assert len(page.encode()) < 50e6
    assert "12 of 12 layers" in page
