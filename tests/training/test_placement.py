"""The choice of a device, and steps that never wait for it."""

import pytest
import torch

import regard
from regard import RegardError
from regard.core.host import CPU, Arriving
from regard.training.placement import choose_device
from regard.training.trainer import Diverged
from tests.gpu import never_waiting, waits
from tests.published import LLAMA, T5
from tests.tasks.small import EACH_MODEL, MODELS, trainer_on
from tests.training.test_trainer import Scripted, stop_after, trainer_in, untimed
from tests.workbench import refusal

GPU = torch.device("cuda", 0)


def test_auto_takes_the_current_gpu_and_a_number_must_exist(monkeypatch):
    assert choose_device("auto") == choose_device(None) == CPU
    for name, value in {"is_available": True, "device_count": 2, "current_device": 1}.items():
        monkeypatch.setattr(torch.cuda, name, lambda value=value: value)
    assert choose_device("auto") == choose_device("cuda") == torch.device("cuda", 1)
    assert (choose_device(GPU), choose_device("cpu")) == (GPU, CPU)
    assert choose_device("auto", int8=True) == CPU
    assert "for a CPU" in refusal("generate", "run", "--int8", "--device", "cuda")
    with pytest.raises(RegardError, match=r"no cuda:2\. Choose from cuda:0, cuda:1"):
        choose_device("cuda:2")


@pytest.mark.parametrize(
    "words",
    [
        *(["train"], ["compare"], ["check", "rope"], ["inspect", "run", "text"]),
        *([verb, "run"] for verb in ("evaluate", "translate", "generate", "predict")),
        ["align", "run", "--input", "a", "--target", "b"],
    ],
    ids=lambda words: words[0],
)
def test_a_device_that_is_not_there_is_refused_before_any_work(words):
    assert "Use --device cpu" in refusal(*words, "--device", "cuda")
    assert "auto, cpu, cuda or cuda:N, not 'gpu'" in refusal(*words, "--device", "gpu")


def test_a_precision_that_would_be_ignored_is_refused():
    assert "only training" in refusal("generate", "run", "--precision", "bfloat16")
    assert "float32 or bfloat16" in refusal("generate", "run", "--precision", "half")


def test_losses_that_arrive_late_give_the_same_tally_and_no_bad_checkpoint(tmp_path, monkeypatch):
    prompt = trainer_in(tmp_path / "prompt", validations=4).run()
    monkeypatch.setattr(Arriving, "arrived", False)
    assert untimed(trainer_in(tmp_path / "late", validations=4).run()) == untimed(prompt)
    with pytest.raises(Diverged, match="at step 7"):
        trainer_in(tmp_path / "bad", Scripted(diverge=7), validations=4).run()
    assert trainer_in(tmp_path / "bad", validations=4).tally.step == 5


@pytest.mark.parametrize("task", [task for task in MODELS if task != "graph"])
@pytest.mark.usefixtures("few_queries")
def test_a_loss_reads_nothing_from_the_device(task, tmp_path):
    """Tensors on the meta device have no values to read."""
    trainer = trainer_on(CPU, task, MODELS[task][0], tmp_path)
    model, objective = trainer.model.to("meta"), trainer.objective
    assert objective.loss(model, objective.batch(0, 0)).objective.is_meta


@pytest.mark.gpu
@pytest.mark.parametrize(("task", "model"), EACH_MODEL)
def test_a_training_step_never_waits_and_its_loss_is_the_cpus(task, model, tmp_path):
    trainers = [trainer_on(device, task, model, tmp_path) for device in (GPU, CPU)]
    found, expected = (trainer._validate() for trainer in trainers)
    assert found == pytest.approx(expected, rel=0.02)
    for waiting in (waits, never_waiting):  # Compiling a kernel for a new batch may wait.
        trainers[0].tally.step = 0
        with waiting():
            for _ in range(3):
                trainers[0].step()


@pytest.mark.gpu
def test_a_step_of_decoding_waits_only_to_read_its_tokens(hub):
    translator, writer = regard.load(hub / T5), regard.load(hub / LLAMA)

    @torch.autocast("cuda", torch.bfloat16)
    def decode():
        translator.searcher.search([[5, 6, 7], [8]], [9, 9], beam=3)
        writer.generate(["The cat", "A"], 9, top_p=0.9, top_k=50, seed=0)

    decode()
    with waits() as lines:
        decode()
    files = [line.rpartition(":")[0].rpartition("/")[2] for line in set(lines)]
    assert sorted(files) == ["beam.py", "generation.py"], set(lines)


@pytest.mark.gpu
@pytest.mark.parametrize(("first", "second"), [(GPU, CPU), (CPU, GPU), (GPU, GPU)], ids=str)
def test_a_run_goes_on_from_its_checkpoint_on_any_device(first, second, tmp_path):
    def trainer(device, name):
        (tmp_path / name).mkdir(exist_ok=True)
        return trainer_on(device, "language", "lstm(dim=32, dropout=0.2)", tmp_path / name)

    whole = trainer(first, "whole").run()
    stop_after(trainer(first, "cut"), 4)
    resumed = trainer(second, "cut")
    assert resumed.tally.step == 4
    losses = [[point["train_loss"] for point in t.curve] for t in (resumed.run(), whole)]
    assert losses[0] == pytest.approx(losses[1], rel=1e-4 if first == second else 0.05)
