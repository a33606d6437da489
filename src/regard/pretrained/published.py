"""A published model, as one of our architectures with its weights and vocabulary."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import nn

from regard.data.published import PublishedVocabulary
from regard.errors import RegardError
from regard.machine.memory import physical_memory
from regard.models.architecture import Architecture, Scale
from regard.models.names import count_parameters
from regard.models.vision.vit import ViTSettings
from regard.pretrained import bert, vit
from regard.pretrained.family import Config, Family
from regard.pretrained.gpt2 import GPT2
from regard.pretrained.hub import CONFIG, Repository
from regard.pretrained.llama import LLAMA
from regard.pretrained.t5 import T5
from regard.pretrained.tokenizer import read_vocabulary
from regard.pretrained.weights import Tensors

FAMILIES = {
    "t5": T5,
    "gpt2": GPT2,
    "llama": LLAMA,
    "bert": bert.BERT,
    "distilbert": bert.DISTILBERT,
    "vit": vit.VIT,
}


@dataclass(frozen=True)
class Published:
    config: Config
    architecture: Architecture  # Resolved.
    tensors: Tensors

    @property
    def name(self) -> str:
        return self.config.model

    @cached_property
    def vocabulary(self) -> PublishedVocabulary:
        return read_vocabulary(self.tensors.repository, self.config, self.architecture.task)

    @property
    def labels(self) -> list[str]:
        """Of a classifier."""
        return self.config.labels()

    @property
    def prefixes(self) -> dict[str, str]:
        """What a T5 model was trained to find before its input, by task: translation_en_to_fr."""
        tasks = self.config.get("task_specific_params", {})
        return {task: given["prefix"] for task, given in tasks.items() if "prefix" in given}

    @cached_property
    def facts(self) -> dict[str, Any]:
        """What else is known of its inputs and outputs, under the keys that a run has."""
        if isinstance(s := self.architecture, ViTSettings):
            labels = self.labels if s.outputs else []
            return {"labels": labels, **vit.preprocessing(self.tensors.repository, s)}
        return {"labels": self.labels, "prefixes": self.prefixes}

    def network(self) -> nn.Module:
        """In evaluation mode."""
        with torch.device("meta"):
            network = self.architecture.build(_entries(self.config, self.architecture))
        self.tensors.fill(network, self.tensors.family.names(self.config, self.tensors))
        return network.eval()


def read_published(name: str) -> Published:
    """`name` is a folder or a name on the Hub. What cannot be run is refused before its weights."""
    repository = Repository(name)
    if (values := repository.json(CONFIG)) is None:
        raise repository.lacking(repository.missing())
    config = Config(name, values)
    family = _family(config)
    try:
        _check_size(config, family.settings(config, ()).resolve(None, Scale()))
        tensors = Tensors(repository, family)
        architecture = family.settings(config, tensors).resolve(None, Scale()).sized()
    except (TypeError, AttributeError) as error:
        raise repository.damaged(CONFIG, f"a setting has the wrong type ({error})") from error
    return Published(config, architecture, tensors)


def _family(config: Config) -> Family:
    if config.get("auto_map", None):
        raise RegardError(
            f"{config.model} needs code of its own (auto_map), and regard never runs that. "
            "Choose a model of a standard family."
        )
    kind = config.get("model_type")
    if not isinstance(kind, str) or kind not in FAMILIES:
        titles = ", ".join(family.title for family in FAMILIES.values())
        raise RegardError(
            f"{config.model} is a {kind} model, and regard loads {titles}. To run it on regard's "
            "kernels inside transformers, use regard.register_transformers()."
        )
    family = FAMILIES[kind]
    config.only(quantization_config=None, pruned_heads={})
    if any(name not in family.classes for name in config.get("architectures", [])):
        raise config.unsupported("architectures", " or ".join(family.classes))
    return family


def _entries(config: Config, architecture: Architecture) -> int:
    """Of the model's vocabulary."""
    return 0 if isinstance(architecture, ViTSettings) else config.count("vocab_size")


def _check_size(config: Config, architecture: Architecture) -> None:
    if (memory := physical_memory()) is None:
        return
    needed = 4 * count_parameters(architecture, _entries(config, architecture))
    if needed > memory:
        raise RegardError(
            f"{config.model} takes {needed / 1e9:,.0f} GB in float32, and this machine has "
            f"{memory / 1e9:,.0f} GB. Choose a smaller model."
        )
