"""What is refused, and how checkpoints may be laid out."""

import json
import pickle
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from huggingface_hub import errors
from safetensors.torch import load_file, save_file

import regard
from regard.pretrained.hub import is_published
from regard.pretrained.published import read_published
from tests.published import theirs, tiny


@pytest.fixture
def folder(tmp_path):
    return tiny(tmp_path / "model", "LlamaForCausalLM")


def load(folder):
    published = read_published(str(folder))
    return published.network(), published.vocabulary


def refusal(folder):
    with pytest.raises(regard.RegardError) as error:
        load(folder)
    return str(error.value)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "mamba"}, "is a mamba model, and regard loads T5, GPT-2"),
        ({"auto_map": {"AutoModel": "theirs.Model"}}, "never runs"),
        ({"architectures": ["LlamaForQuestionAnswering"]}, "supports LlamaForCausalLM"),
        ({"quantization_config": {"bits": 4}}, "quantization_config"),
        ({"hidden_act": "tanh"}, "hidden_act = tanh"),
        ({"mlp_bias": True}, "mlp_bias = True"),
        ({"rope_parameters": {"rope_type": "longrope"}}, "rope_type = longrope"),
        ({"rope_parameters": {"rope_type": "yarn", "factor": 2, "beta_fast": 8}}, "beta_fast = 8"),
        ({"hidden_size": "wide"}, "a whole number"),
        ({"hidden_size": None}, "has no hidden_size"),
        ({"rope_parameters": 3}, "wrong type"),
        ({"hidden_size": 2**20, "intermediate_size": 2**22}, "Choose a smaller model"),
        ({"num_hidden_layers": 3}, "it has no layers.2."),
        ({"num_hidden_layers": 1}, "it also has layers.1."),
        ({"intermediate_size": 5}, "gives [64, 24] in place of [10, 24]"),
    ],
    ids=str,
)
def test_a_setting_that_cannot_be_honoured_is_named(folder, change, message):
    config = folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    assert message in refusal(folder)


@pytest.mark.parametrize("file", ["config.json", "model.safetensors", "tokenizer.json"])
def test_a_file_that_is_cut_short_is_named(folder, file):
    (folder / file).write_bytes((folder / file).read_bytes()[:200])
    assert f"Cannot read {file}" in refusal(folder)


@pytest.mark.pitfall("K4")
def test_pickled_weights_are_never_opened(folder):

    class Marker:
        def __reduce__(self):
            return Path.touch, (folder / "marker",)

    (folder / "model.safetensors").unlink()
    (folder / "pytorch_model.bin").write_bytes(pickle.dumps(Marker()))
    assert "never opens pickled weights" in refusal(folder)
    assert not (folder / "marker").exists()


def test_shards_and_half_precision_load_as_one_float32_file_does(folder):
    weights = folder / "model.safetensors"
    save_file({name: x.bfloat16().float() for name, x in load_file(weights).items()}, weights)
    expected, oracle = load(folder)[0].state_dict(), theirs(folder).bfloat16()
    weights.unlink()
    oracle.save_pretrained(folder, max_shard_size=9000)
    assert len(list(folder.glob("*.safetensors"))) > 1
    torch.testing.assert_close(load(folder)[0].state_dict(), expected, atol=0, rtol=0)


def test_an_index_cannot_lead_out_of_its_folder(folder):
    (folder / "model.safetensors").rename(folder.parent / "other.safetensors")
    index = {"weight_map": {"x": "../other.safetensors"}}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    assert "no file of weights" in refusal(folder)


def _reply(status):
    return {"response": SimpleNamespace(status_code=status, headers={}, request=None)}


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (errors.LocalEntryNotFoundError("no route"), "cannot be reached"),
        (errors.RepositoryNotFoundError("404", **_reply(404)), "neither a folder nor a model"),
        (errors.HfHubHTTPError("403", **_reply(403)), "neither a folder nor a model"),
        (errors.GatedRepoError("401", **_reply(401)), "Accept its terms"),
        (errors.HfHubHTTPError("Server error.", **_reply(500)), "Server error. Try again"),
    ],
)
def test_each_failure_of_the_hub_has_its_message(monkeypatch, error, message):
    def fail(*arguments, **options):
        raise error

    monkeypatch.setattr("huggingface_hub.hf_hub_download", fail)
    assert message in refusal("nobody/no-such-model")


def test_a_mirrors_refusal_is_not_taken_for_a_network_that_is_down(monkeypatch):
    def fail(*arguments, **options):
        raise errors.LocalEntryNotFoundError("") from errors.HfHubHTTPError("", **_reply(403))

    monkeypatch.setattr("huggingface_hub.hf_hub_download", fail)
    assert "neither a folder nor a model" in refusal("nobody/no-such-model")


def test_settings_that_are_out_of_reach_get_a_notice(folder, monkeypatch):
    def download(name, file, revision):
        if file in ("config.json", "model.safetensors", "tokenizer.json"):
            return str(folder / file)
        raise errors.LocalEntryNotFoundError("no route")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    with pytest.warns(regard.RegardWarning, match="without any tokenizer_config.json"):
        load("nobody/half-cached")


def test_a_mistyped_local_path_is_not_looked_for_on_the_hub(folder, monkeypatch):
    monkeypatch.chdir(folder.parent)
    names = ["model", "owner/name", "gpt2", "model/typo", "a/b/c", "/typo", ".", "a" * 300]
    assert [name for name in names if is_published(name)] == names[:3]


def test_loading_imports_no_transformers(folder):
    code = (
        "import sys; from regard.pretrained.published import read_published as read; "
        "m = read(sys.argv[1]); m.network(), m.vocabulary; sys.exit('transformers' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, folder], check=True)
