import runpy
from dataclasses import dataclass
from pathlib import Path

import torch

import regard
from regard.cache.rolling import RollingCache
from regard.catalog.specs import as_spec
from regard.core.heads import Storage
from regard.report.describe.picture import drawing
from regard.studies.describe.picture import CELLS, draw

BEHIND = torch.arange(CELLS)[:, None] - torch.arange(CELLS)


def drawn(spec, role="causal"):
    return torch.tensor(draw(as_spec(spec), role).weights)


def test_a_wide_window_is_drawn_in_small():
    assert draw(as_spec("sliding-window"), "full").spec == "sliding-window(window=8)"
    assert torch.equal(drawn("sliding-window", "full") > 0, BEHIND.abs() < 8)


def test_a_bias_shows_as_shading():
    torch.testing.assert_close(drawn("alibi"), (-BEHIND / 4).exp().tril(), atol=1e-3, rtol=0)


def test_a_pattern_that_cannot_shrink_gets_several_tokens_to_a_cell():
    class Hundreds(regard.Pattern):
        name = "hundreds"

        def allows(self, query, key):
            return query // 96 == key // 96

    assert draw(as_spec(Hundreds()), "full").tokens_per_cell == 8
    assert torch.equal(drawn(Hundreds(), "full") > 0, torch.block_diag(*torch.ones(2, 12, 12)) > 0)


def test_a_cache_that_drops_keys_is_drawn_by_the_tokens_that_it_holds():
    @dataclass(frozen=True)
    class Forgetful(Storage):
        name, uses, drops_keys = "forgetful", "decoder", True

        def new_cache(self, horizon, pinned):
            return RollingCache(2)

        def exact_for(self):
            return 3

    seen = drawn(Forgetful()) > 0
    assert seen[(BEHIND >= 0) & (BEHIND <= 2)].all() and not seen[(BEHIND < 0) | (BEHIND > 4)].any()


def test_a_grid_is_drawn_as_one_querys_keys_in_each_layer():
    lines = drawing(draw(as_spec("axial([2, 3])"), "full"))
    assert lines == [" ·<> ·    ██<>██", " ·██ ·     · · ·"]


def test_the_manuals_catalogue_is_current():
    script = runpy.run_path(Path(__file__).parents[3] / "scripts" / "catalogue.py")
    assert script["PAGE"].read_text("utf-8") == script["text"](), "Run `make catalogue`."
