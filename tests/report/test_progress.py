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
