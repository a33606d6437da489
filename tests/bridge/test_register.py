import subprocess
import sys

import pytest
import transformers

import regard
from regard.backends.dispatch import watch_backends
from tests.bridge.tiny import tokens, twins
from tests.harness import equal

PROGRAM = """
import sys
import regard
regard.register_transformers, regard.nn.MultiheadAttention
assert "transformers" not in sys.modules
sys.modules["transformers"] = None
try:
    regard.register_transformers()
except regard.RegardError as error:
    print(error)
"""


def test_transformers_is_needed_only_by_the_call_which_says_how_to_get_it():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "pip install --upgrade transformers" in done.stdout


def test_a_checkpoint_loads_with_regard_or_switches_to_it(tmp_path):
    eager, given = twins("llama")[1], tokens("right")
    eager.save_pretrained(tmp_path)
    load = transformers.AutoModelForCausalLM.from_pretrained
    switched = load(tmp_path)
    switched.set_attn_implementation("regard")
    for model in (load(tmp_path, attn_implementation="regard"), switched):
        with watch_backends() as used:
            equal(model(**given).logits, eager(**given).logits)
        assert used == {"native"}


def test_a_model_with_attention_of_its_own_stays_right_and_is_warned_of():
    (ours, eager), given = twins("bloom"), tokens("right")
    with pytest.warns(regard.RegardWarning, match="does not route bloom"):
        equal(ours(**given).logits, eager(**given).logits)
