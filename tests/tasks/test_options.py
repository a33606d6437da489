import pytest

from regard import RegardError
from regard.tasks.options import as_options, gather


def options_from(path, text, **given):
    path.write_text(text)
    return as_options(gather(path, given))


def test_given_settings_override_the_file(tmp_path):
    text = "\ufeffsteps = 5\r\nbatch-size = 99\r\nseed = 3\r\n"
    options = options_from(tmp_path / "c.toml", text, steps=None, seed=0)
    assert (options.steps, options.batch_size, options.seed) == (5, 99, 0)


def test_a_given_length_replaces_the_files_other_kind_of_length(tmp_path):
    options = options_from(tmp_path / "c.toml", "steps = 5", minutes=2.0)
    assert (options.steps, options.minutes) == (None, 2.0)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("steps: 5", "not valid TOML"),
        ("step = 5", "Did you mean steps"),
        ("steps = '5'", "steps must be a whole number"),
        ("steps = true", "steps must be a whole number"),
        ("steps = 5\nminutes = 1", "only one"),
        ("lr = nan", "lr must be"),
        ("seed = 4294967296", "seed must be"),
        ("vocabulary = 100", "259 or more"),
        ("precision = 'half'", "bfloat16"),
        ("data = 3", "data takes file names"),
        ("split = 0.8", "split takes"),
        ("columns = [1, 2]", "columns takes"),
        ("pairs = [4, 2.5]", "pairs takes"),
        ("pairs = []", "pairs takes"),
        ("rates = [0.01]", "two or more"),
        ("rates = [0.01, -1]", "rates must be"),
        ("trial = 1.5", "trial must be"),
        ("lr = 0.01\ntrial = 0.5", "lr replaces the sweep"),
        ("out = ['a']", "out takes"),
    ],
)
def test_a_mistake_in_the_file_is_named(tmp_path, text, reason):
    with pytest.raises(RegardError, match=reason):
        options_from(tmp_path / "c.toml", text)
