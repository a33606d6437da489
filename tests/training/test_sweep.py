from contextlib import contextmanager

import pytest

from regard import RegardError
from regard.training import files, folder, tensor_files
from regard.training.sweep import Sweep, read_trials
from tests.harness import equal
from tests.training.test_trainer import Scripted, trainer_in, untimed

SWEEP = Sweep((1e-5, 0.02, 1e-4), trial=0.5)
SHORT = {"steps": 8, "validations": 4}


class Watcher:
    """A display that counts the steps, and interrupts after one of them."""

    def __init__(self, stop=None):
        self.steps, self.stop = 0, stop

    @contextmanager
    def __call__(self, name):
        yield self.show

    def show(self, status):
        self.steps += 1
        if self.steps == self.stop:
            raise KeyboardInterrupt


def at_rate(lr, out):
    return trainer_in(out, lr=lr, **SHORT)


def swept(out, watcher):
    return at_rate(SWEEP.choose(at_rate, out, watcher), out).run(watcher.show)


def weights(out):
    return tensor_files.read(out / folder.WEIGHTS)[0]


def scripted(out, losses):
    """Each rate validates with its two losses in turn, or diverges if it has none."""

    def trainer(lr, place):
        return trainer_in(place, Scripted(losses[lr], None if losses[lr] else 2), lr=lr, **SHORT)

    return Sweep(tuple(losses), 0.5).choose(trainer, out, Watcher())


def test_the_best_trial_goes_on_as_if_its_rate_had_been_the_only_one(tmp_path):
    watcher, alone = Watcher(), at_rate(0.02, tmp_path / "alone").run()
    assert untimed(swept(tmp_path / "swept", watcher)) == untimed(alone)
    equal(weights(tmp_path / "swept"), weights(tmp_path / "alone"), 0)
    assert watcher.steps == 3 * 4 + 4
    trials = read_trials(tmp_path / "swept")
    assert [(trial["lr"], trial["steps"]) for trial in trials] == [(lr, 4) for lr in SWEEP.rates]
    assert trials[1]["valid_loss"] == alone.curve[1]["valid_loss"]
    assert not (tmp_path / "swept" / folder.TRIALS).exists()


@pytest.mark.parametrize("stop", [3, 7, 12, 15])
def test_an_interrupted_sweep_resumes_bit_for_bit_from_its_last_checkpoint(tmp_path, stop):
    at_rate(0.02, tmp_path / "alone").run()
    with pytest.raises(KeyboardInterrupt):
        swept(tmp_path / "cut", Watcher(stop))
    swept(tmp_path / "cut", resumed := Watcher())
    assert resumed.steps == 16 - stop + stop % 2
    equal(weights(tmp_path / "cut"), weights(tmp_path / "alone"), 0)


def test_the_validation_loss_at_the_end_of_a_trial_decides(tmp_path):
    assert scripted(tmp_path, {0.01: [1.0, 3.0], 0.02: [4.0, 2.0], 0.03: [4.0, 2.5]}) == 0.02


def test_a_rate_that_diverges_loses(tmp_path):
    assert scripted(tmp_path, {0.01: [], 0.02: [9.0, 9.0]}) == 0.02
    assert [trial["valid_loss"] for trial in read_trials(tmp_path)] == [None, 9.0]


def test_if_every_rate_diverges_the_run_ends(tmp_path):
    with pytest.raises(RegardError, match=r"every rate.*--lr below 0\.01"):
        scripted(tmp_path, {0.01: [], 0.02: []})


def test_a_damaged_record_is_named(tmp_path):
    files.write_json(tmp_path / folder.SWEEP, {"trials": [{"lr": 0.1}]})
    with pytest.raises(RegardError, match=r"sweep\.json is damaged"):
        SWEEP.choose(at_rate, tmp_path, Watcher())
