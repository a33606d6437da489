import pytest

from regard.report.progress import show_progress
from regard.training.trainer import Status

POINT = {"step": 2, "seconds": 10.0, "train_loss": 3.0, "valid_loss": 2.5}


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_gives_loss_speed_and_time_left_on_standard_error(capsys, monkeypatch, terminal):
    monkeypatch.setattr("rich.console.Console.is_terminal", terminal)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "100")
    with show_progress("[bold]gru") as show:
        show(Status(1, 0.125, 5.0, 6000, 3.0, None))
        show(Status(2, 0.25, 10.0, 12_000, 3.0, POINT))
    out, err = capsys.readouterr()
    assert out == ""
    assert "Training [bold]gru" in err
    assert "step 2: loss 3.00, valid 2.50, 1,200 tokens/s, 30 s left" in err
    assert ("\x1b" in err) == terminal


def test_time_left_follows_the_latest_speed(capsys):
    with show_progress("gru") as show:
        for step in range(1, 201):  # A hundred steps take no time, and the next take 0.1 s each.
            seconds = max(step - 100, 0.01) / 10
            show(Status(step, step / 400, seconds, step, 3.0, POINT if step == 200 else None))
    assert "10 tokens/s, 20 s left" in capsys.readouterr().err
