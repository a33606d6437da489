import pickle
import shutil

import pytest
import torch

import regard
from regard import RegardError, RegardWarning
from regard.training import folder

pytestmark = pytest.mark.filterwarnings("ignore:.*length cap")


@pytest.fixture
def copy(run, tmp_path):
    return shutil.copytree(run, tmp_path / "copy")


class Marker:
    """Creates a file when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_a_moved_folder_translates_as_before_without_its_checkpoint(run, copy, pairs):
    (copy / folder.CHECKPOINT).unlink()
    lines = [pair.source for pair in pairs[:3]]
    assert regard.load(str(copy)).translate(lines) == regard.load(run).translate(lines)


@pytest.mark.pitfall("K4")
@pytest.mark.parametrize("name", [folder.WEIGHTS, folder.CHECKPOINT])
def test_a_pickle_is_refused_and_never_run(copy, tmp_path, name):
    (copy / folder.WEIGHTS).unlink()
    (copy / name).write_bytes(pickle.dumps(Marker(tmp_path / "marker")))
    with pytest.raises(RegardError, match=f"{name} is damaged"):
        regard.load(copy)
    assert not (tmp_path / "marker").exists()


@pytest.mark.pitfall("K4")
@pytest.mark.parametrize("name", [folder.WEIGHTS, folder.TOKENIZER, folder.SETTINGS])
@pytest.mark.parametrize("kept", [0, -20])
def test_a_truncated_file_is_refused_by_name(copy, name, kept):
    (copy / name).write_bytes((copy / name).read_bytes()[:kept])
    with pytest.raises(RegardError, match=f"{name} is damaged"):
        regard.load(copy)


def test_an_unfinished_run_gives_its_last_checkpoint_with_a_notice(copy):
    (copy / folder.WEIGHTS).unlink()
    with pytest.warns(RegardWarning, match="has not finished"):
        assert regard.load(copy).translate(["The cat sleeps."])[0]
    (copy / folder.CHECKPOINT).unlink()
    with pytest.raises(RegardError, match="no weights yet"):
        regard.load(copy)


def test_loading_leaves_the_callers_random_numbers_alone(run):
    before = torch.get_rng_state()
    regard.load(run)
    assert torch.equal(torch.get_rng_state(), before)


def test_a_loaded_model_can_be_recorded(run):
    model = regard.load(run)
    with regard.record(model) as maps:
        logits = model("The cat sleeps.", "Le chat dort.")
    assert len(maps) == 3
    assert maps["network.decoder.blocks.0.cross"].shape[:3] == (1, 2, len(logits))
