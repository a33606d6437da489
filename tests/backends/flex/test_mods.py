"""The lowering to FlexAttention, held to the reference on the CPU."""

import pytest
import torch
from torch.nn.attention.flex_attention import flex_attention

from regard.backends import dispatch, flex, reference
from regard.backends.flex import mods
from regard.backends.native import kept
from regard.core.parts import Pattern
from tests.catalogue import ENTRIES, STATEFUL, Subject, any_grid  # noqa: F401
from tests.forms import Checkers, call_with, close, equals_reference

# Their scores, normalisers or biases are not among the plain forms.
NO_FORM = {"bahdanau", "luong-concat", "coverage", "location-sensitive", "monotonic", "local-p"}
NO_FORM |= {"pointer", "gat", "gatv2"}
NO_FORM |= {"sparsemax", "entmax", "sigmoid", "stick-breaking", "top-k", "talking-heads"}


def written_out(q, k, v, score_mod, block_mask, scale, wants_lse):
    """What FlexAttention's kernel computes, with the gradients that its CPU form lacks.

    Like the kernel, it skips the blocks that are not listed, and masks only the partial ones.
    """
    index = torch.meshgrid(*map(torch.arange, (*q.shape[:3], k.shape[2])), indexing="ij")
    k, v = (x.repeat_interleave(q.shape[1] // k.shape[1], dim=1) for x in (k, v))
    scores = q @ k.mT * scale
    scores = scores if score_mod is None else score_mod(scores, *index)

    def listed(counts, columns):
        first = torch.arange(columns.shape[3]) < counts[..., None]
        chosen = torch.zeros_like(first).scatter(3, columns.long(), first)
        return chosen[:, :, index[2][0, 0] // mods.BLOCK, index[3][0, 0] // mods.BLOCK]

    allowed = listed(block_mask.kv_num_blocks, block_mask.kv_indices) & block_mask.mask_mod(*index)
    allowed = allowed | listed(block_mask.full_kv_num_blocks, block_mask.full_kv_indices)
    has_key = allowed.any(3, keepdim=True)
    scores = scores.where(allowed, -torch.inf).where(has_key, 0)
    return (scores.softmax(3) * has_key) @ v, scores.logsumexp(3).where(has_key[..., 0], -torch.inf)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(flex, "attend", written_out)
    monkeypatch.setattr(flex, "_FEWEST_QUERIES", 1)
    monkeypatch.setattr(mods, "BLOCK", 4)
    monkeypatch.setattr(kept, "_shelf", lambda x: None)  # No other test may find these blocks.


@pytest.mark.parametrize("name", [name for name in ENTRIES if name not in STATEFUL])
@pytest.mark.usefixtures("small_blocks", "any_grid")
@torch.no_grad()
def test_every_entry_that_lowers_equals_the_reference(name):
    subject, x = Subject(name, dim=64), torch.randn(2, 49, 64) / 3
    with dispatch.watch_calls() as calls:
        subject(x)
        subject(x, key_mask=torch.arange(49) >= torch.tensor([[6], [0]]))
    lowered = [call for call in calls if not flex.obstacle(call)]
    assert bool(lowered) == (name not in NO_FORM), {flex.obstacle(call) for call in calls}
    for call in lowered:
        found, expected = flex.run(call), reference.run(call)
        torch.testing.assert_close(tuple(found), tuple(expected), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    "forms",
    [
        "causal window slopes grouped",
        "segments longformer cap lse",
        "causal padding table",
        "dilated by-query by-key",
        "causal difference sinks product",
        "spans",
        "checkers causal",
    ],
)
def test_gradients_flow_back_through_each_form(forms, monkeypatch):
    monkeypatch.setattr(flex, "attend", written_out)
    equals_reference(flex.run, forms, *((130, 270) if "segments" not in forms else (270,)), dim=16)


@pytest.mark.filterwarnings("ignore:flex_attention called without torch.compile")
@torch.no_grad()
def test_pytorch_itself_takes_the_mods_and_traces_them_once_for_all_lengths(monkeypatch):
    graphs = []

    def keep(graph, inputs):
        graphs.append(graph)
        return graph

    compiled = torch.compile(flex_attention, dynamic=True, fullgraph=True, backend=keep)
    monkeypatch.setattr(flex, "_compiled", lambda: compiled)
    torch.compiler.reset()
    for time in (261, 300):
        call, _ = call_with("causal longformer checkers table slopes cap grouped", time, dim=16)
        call = call.__class__(
            **vars(call)
            | {"q": call.q.detach(), "keys": call.k.detach(), "values": call.v.detach()}
        )
        close([flex.run(call).out], [reference.run(call).out], 1e-4)
    assert len(graphs) == 1


class Scattered(Pattern):
    name = "scattered"

    def allows(self, query, key):
        return torch.isin(key, query.flatten()[::3])


def test_only_a_definition_that_treats_each_pair_alone_is_compiled():
    assert flex._is_pointwise(Checkers())
    assert not flex._is_pointwise(Scattered())
