import subprocess
import sys

PROGRAM = """
import sys
import regard
assert "torch" not in sys.modules
import torch
before = set(sys.modules)
regard.Attention("rope", 16, 2, causal=True)(torch.randn(2, 9, 16)).sum().backward()
print(*set(sys.modules) - before)
"""


def test_a_layer_loads_nothing_but_torch_and_the_attention_code():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    loaded = set(done.stdout.split())
    packages = {name.partition(".")[0] for name in loaded}
    assert packages - sys.stdlib_module_names <= {"regard", "torch"}
    higher = ("cli", "studies", "report", "tasks", "training", "models", "data")
    assert not loaded & {"torch._dynamo", *(f"regard.{name}" for name in higher)}
