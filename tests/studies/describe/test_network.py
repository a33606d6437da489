import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

import regard
from regard.catalog.specs import as_spec
from regard.models.names import ARCHITECTURES, resolve
from regard.report.describe.description import description
from regard.studies.describe.arrangement import describe_arrangement
from regard.studies.describe.model import WITHOUT_TEXT, describe_model

TASKS = (*WITHOUT_TEXT, "sentiment")


@pytest.mark.parametrize(("task", "name"), [(t, n) for t in TASKS for n in ARCHITECTURES[t]])
def test_every_architecture_is_described_and_only_the_first_attends(task, name):
    facts = describe_model(f"{name}(lookback=32)" if task == "forecast" else name, task)
    assert facts.task == task and description(facts)
    assert bool(facts.sites) == (name == next(iter(ARCHITECTURES[task])))
    assert bool(facts.flops) == bool(facts.parameters) or name == "bag-of-words"


@pytest.mark.parametrize(
    ("spec", "task", "shape"),
    [
        ("full", "image", [1, 8, 12]),
        ("perceiver(5)", "image", [1, 8, 12]),
        ("divided-space-time", "video", [1, 4, 8, 8]),
    ],
)
def test_the_flops_are_those_that_pytorch_counts_in_the_reference(spec, task, shape):
    name = f"vit(dim=16, layers=2, patch=4, inputs={shape}, outputs=3):{spec}"
    network = resolve(name, task=task).build(0).eval()
    with regard.use_backend("reference"), FlopCounterMode(display=False) as counter:
        network(torch.randn(1, *shape))
    assert describe_model(name, task).flops == counter.get_total_flops()


def test_vit_base_has_its_published_size():
    facts = describe_model("vit(layers=12, dim=768, heads=12, hidden=3072, patch=16)")
    assert facts.parameters == 86_567_656
    assert [(site.layers, site.keys_read) for site in facts.sites] == [(12, 197)]


def test_an_arrangement_is_described_by_its_module():
    facts = describe_arrangement(as_spec("perceiver(5) + sliding-window(1)"), 16, 2, 40)
    assert (facts.inputs, facts.outputs) == ([40, 16], [5, 16])
    assert [(site.role, site.keys_read) for site in facts.sites] == [("cross", 40), ("full", 1)]
