"""Two real processes, over gloo on loopback. One launch serves most of these tests."""

import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch

import regard
from regard import RegardError
from regard.training import folder as names
from regard.training import tensor_files
from regard.training.checkpoint import read_weights
from regard.training.launch import Launch
from regard.training.passes import PLAIN
from regard.training.ranks import Ranks
from regard.training.trainer import Trainer
from tests.harness import equal
from tests.training.on_ranks import LAYOUTS, STEADY, comparison, odd_shapes, swept, training
from tests.training.pieces import CASES, first_step, job_of, same_step
from tests.workbench import Done, command, refusal, succeeds

each_layout = pytest.mark.parametrize("layout", LAYOUTS)
WORKER = "-m", "tests.training.on_ranks"
TIMED = ("seconds", "_per_second", "_ms")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def started(*arguments, **environment):
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    environment |= {"GLOO_SOCKET_IFNAME": loopback, "OMP_NUM_THREADS": "1"}
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        cwd=Path(__file__).parents[2],
        env=os.environ | {name: str(value) for name, value in environment.items()},
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def ended(process):
    out, err = process.communicate(timeout=900)
    return Done(process.returncode, out, err)


def by_hand(*arguments, awaited=(0, 1)):
    """Starts two ranks as if on two machines, and gives what these did."""
    job = {"WORLD_SIZE": 2, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": free_port()}
    with started(*arguments, RANK=0, **job) as first, started(*arguments, RANK=1, **job) as second:
        return [ended((first, second)[rank]) for rank in awaited]


def torchrun(*arguments):
    place = "--nproc-per-node", 2, "--master-addr", "127.0.0.1", "--master-port", free_port()
    with started("-m", "torch.distributed.run", *place, *arguments) as process:
        return ended(process)


def interrupted(arguments, step):
    take_step = Trainer.step
    with pytest.MonkeyPatch.context() as patch:
        stop = Mock(side_effect=KeyboardInterrupt)
        patch.setattr(Trainer, "step", lambda t: stop() if t.tally.step == step else take_step(t))
        assert command(*arguments).status


def losses(run):
    curve = read_weights(run).tally.curve
    return torch.tensor([[point["train_loss"], point["valid_loss"]] for point in curve])


def untimed(value):
    if isinstance(value, dict):
        return {key: untimed(x) for key, x in value.items() if not key.endswith(TIMED)}
    return [untimed(x) for x in value] if isinstance(value, list) else value


@pytest.fixture(scope="module")
def folder(text, tmp_path_factory):
    shutil.copy(text, (folder := tmp_path_factory.mktemp("ranks")) / "text.txt")
    return folder


@pytest.fixture(scope="module")
def alone(folder):
    succeeds(*training(folder, "steady alone", STEADY))
    return folder / "steady alone"


@pytest.fixture(scope="module")
def cuts(folder):
    """What the survivors said, and the step that was saved, each time that a job lost a rank."""
    plain, sharded = training(folder, "cut plain"), [*training(folder, "cut sharded"), "--shard"]
    (killed,) = by_hand(*WORKER, "cut", 0, "SIGKILL", 2, *plain, awaited=[1])
    found = {"by hand": (killed, read_weights(folder / "cut plain").tally.step)}
    (stalled,) = by_hand(*WORKER, "cut", 1, "SIGSTOP", 4, *plain, "--timeout", 6, awaited=[0])
    found["stalled"] = stalled, read_weights(folder / "cut plain").tally.step
    killed = torchrun(*WORKER, "cut", 1, "SIGKILL", 4, *sharded)
    return found | {"torchrun": (killed, read_weights(folder / "cut sharded").tally.step)}


@pytest.fixture(scope="module")
def found(folder, cuts):
    """What each of two ranks found."""
    interrupted(training(folder, "from one", STEADY), 3)
    for done in by_hand(*WORKER, "all", folder):
        assert (done.status, done.out, done.err) == (0, "", "")
    return [torch.load(folder / f"rank {rank}/found.pt", weights_only=False) for rank in (0, 1)]


@pytest.mark.usefixtures("few_queries")
@pytest.mark.parametrize("name", CASES)
def test_two_ranks_take_the_step_of_one(found, folder, name):
    expected = first_step(job_of(CASES[name], folder), PLAIN, folder)
    steps = [step for rank in found for key, step in rank.items() if key[1] == name]
    assert len(steps) >= 4
    for step in steps:
        same_step(step, expected)


@each_layout
def test_muon_moves_matrices_of_any_shape_alike_and_leaves_an_unused_one(found, layout):
    for rank in found:
        equal(rank[layout, "odd shapes"], odd_shapes(PLAIN), 1e-4)


def test_a_sharded_rank_holds_half_of_the_weights_gradients_and_momenta(found):
    assert all(rank["sharded", "bytes"] < 0.52 * rank["plain", "bytes"] for rank in found)


@each_layout
def test_two_ranks_follow_the_losses_of_one_and_their_run_loads_in_one(
    found, folder, alone, layout
):
    run = folder / f"steady {layout}"
    equal(losses(run), losses(alone), 1e-4)
    assert (run / names.SETTINGS).read_text() == (alone / names.SETTINGS).read_text()
    scores = [regard.evaluate(each, folder / "text.txt")["metrics"] for each in (run, alone)]
    assert scores[0] == pytest.approx(scores[1], rel=1e-4)


@each_layout
def test_only_rank_0_prints(found, layout):
    first, second = (rank[layout, "steady"] for rank in found)
    assert first.status == 0 and "Run: " in first.out and "step 6" in first.err
    assert second == Done(0, "", "")


def test_a_run_goes_on_with_another_number_of_ranks(found, folder, alone):
    assert "step 3" not in found[0]["from one"].err
    equal(losses(folder / "from one"), losses(alone), 1e-4)
    shutil.copytree(folder / "whole sharded", folder / "to one")
    (folder / "to one" / names.WEIGHTS).unlink()
    succeeds(*training(folder, "to one"))
    equal(*(read_weights(folder / run).weights for run in ("to one", "whole sharded")), 0)


def test_a_killed_rank_stops_the_others_with_a_message(cuts):
    done, saved = cuts["by hand"]
    assert (done.status, saved) == (2, 2)
    assert done.err.startswith("Error: Rank 1 stops, because another rank has ended")
    assert done.err.count("\n") == 1
    done, saved = cuts["torchrun"]
    assert done.status and "SIGKILL" in done.err and saved == 4


def test_a_signal_to_one_rank_stops_all_once_the_step_is_saved(found, folder):
    first, second = (rank["stopped"] for rank in found)
    assert (first.status, first.err.count("Stopped."), second) == (143, 1, Done(143, "", ""))
    assert read_weights(folder / "stopped").tally.step == 3


def test_only_the_first_rank_logs_to_tensorboard(found, folder):
    assert [rank["logs"] for rank in found] == [[True] * 3, [False] * 3]
    assert len(list((folder / "stopped" / names.BOARD).iterdir())) == 1


def test_a_stalled_rank_stops_the_others_after_the_timeout_and_a_busy_one_does_not(cuts, found):
    done, saved = cuts["stalled"]
    assert done.status == 2 and 2 <= saved <= 4  # On a busy machine it may time out sooner.
    assert "no answer within the --timeout of 6 s" in done.err.splitlines()[-1]
    assert "Traceback" not in done.err
    assert [rank["busy"] for rank in found] == ["done", "done"]


@pytest.mark.pitfall("K1")
@each_layout
def test_a_job_that_lost_a_rank_resumes_to_the_same_weights(found, folder, layout):
    assert "step 2" not in found[0][layout, "resumed"].err
    for name in (names.WEIGHTS, names.CHECKPOINT):
        runs = (folder / f"{run} {layout}" for run in ("cut", "whole"))
        equal(*(tensor_files.read(run / name)[0] for run in runs), 0)


@pytest.mark.parametrize(("rule", "most"), [("minutes", 6), ("patience", 49)])
def test_the_ranks_stop_at_the_same_step_and_only_the_first_writes(found, rule, most):
    (step, weights, wrote), (other_step, other_weights, other_wrote) = (r[rule] for r in found)
    assert 2 < step == other_step <= most
    equal(weights, other_weights, 0)
    assert wrote and not other_wrote


@pytest.mark.usefixtures("few_queries")
def test_a_sweep_chooses_as_in_one_process(found, tmp_path):
    (expected,), (run,) = swept(tmp_path)["runs"], found[1]["swept"]["runs"]
    assert run["lr"] == expected["lr"]
    for trial, other in zip(run["sweep"], expected["sweep"], strict=True):
        assert trial["valid_loss"] == pytest.approx(other["valid_loss"], rel=1e-4)


def test_a_comparison_gives_the_results_of_one_process(found, folder):
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        comparison(folder, "compared alone")
    finally:
        torch.set_num_threads(threads)
    shared, single = (
        json.loads((folder / out / names.RESULTS).read_text())
        for out in ("compared", "compared alone")
    )
    assert untimed(shared) == untimed(single)
    assert found[0]["compared"] == found[1]["compared"] == shared
    assert [rank["trained"] for rank in found] == [3, 3]


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ("everywhere", "Did you mean rope"),
        ("on rank 1", "On rank 1: "),
        ("other steps", "differs from rank 0 in its settings"),
        ("other work", "holds different work"),
        ("diverged", "diverged at step"),
        ("graph", "whole graph"),
        ("unshared", "a folder that all the machines share"),
        ("one model", "diverged at step"),
    ],
)
def test_a_mistake_gets_one_message(found, mistake, words):
    first, second = (rank[mistake] for rank in found)
    assert first.status == 2 and first.err.count("Error:") == 1
    assert words in first.err.splitlines()[-1]
    assert second == Done(2, "", "")


def test_under_torchrun_a_rank_leaves_a_wrong_flag_for_the_first_to_report(monkeypatch):
    job = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "1", "RANK": "1"}
    for name, value in (job | {"LOCAL_RANK": "1", "TORCHELASTIC_RUN_ID": "none"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("regard.cli.voice.time", Mock(sleep=lambda seconds: sys.exit("stopped")))
    assert command("train", "--stepz", 3) == Done("stopped", "", "")
    monkeypatch.delenv("TORCHELASTIC_RUN_ID")
    assert "--stepz" in refusal("train", "--stepz", 3)


@pytest.mark.parametrize(
    ("environment", "words"),
    [
        ({"WORLD_SIZE": "two"}, "WORLD_SIZE must be a whole number"),
        ({"WORLD_SIZE": "2", "RANK": "2"}, "from 0"),
        ({"WORLD_SIZE": "2", "RANK": "0"}, "MASTER_ADDR and MASTER_PORT"),
    ],
)
def test_a_launch_that_makes_no_sense_is_refused(monkeypatch, environment, words):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert words in refusal("train")


def test_each_rank_of_a_machine_takes_its_own_gpu(monkeypatch):
    cuda = {"is_available": True, "device_count": 2, "current_device": 0, "set_device": None}
    for name, value in cuda.items():
        monkeypatch.setattr(torch.cuda, name, Mock(return_value=value))
    assert Ranks(Launch(3, 4, 1, 2)).device("auto") == torch.device("cuda", 1)
    torch.cuda.set_device.assert_called_once_with(torch.device("cuda", 1))
    assert Ranks(Launch(3, 4)).device("cuda:1") == torch.device("cuda", 1)
    with pytest.raises(RegardError, match="more ranks than its 2 GPUs"):
        Ranks(Launch(2, 4, 2, 4)).device("cuda")
    with pytest.raises(RegardError, match="on one GPU"):
        Ranks(Launch(1, 2, 1, 2)).device("cuda:0")
