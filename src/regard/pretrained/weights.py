"""Reading a checkpoint's safetensors files into one of our networks."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from regard.errors import RegardError
from regard.pretrained.family import Family, From, Names
from regard.pretrained.hub import Repository

_SINGLE, _INDEX = "model.safetensors", "model.safetensors.index.json"
_LAYER = re.compile(r"(?<=\.blocks\.)\d+")


class Tensors(Mapping[str, Tensor]):
    """A checkpoint's tensors, in float32, under their names without the family's prefix."""

    def __init__(self, repository: Repository, family: Family) -> None:
        self.repository, self.family = repository, family
        self._places: dict[str, tuple[Path, str]] = {}
        for path in _files(repository):
            try:
                with safe_open(path, "pt") as file:
                    stored = file.keys()
            except (SafetensorError, OSError) as error:
                raise repository.damaged(path.name, error) from error
            for name in stored:  # The first BERT files have other names for a norm's two tensors.
                modern = re.sub(r"\.beta$", ".bias", re.sub(r"\.gamma$", ".weight", name))
                self._places[modern.removeprefix(family.prefix)] = path, name

    def __getitem__(self, name: str) -> Tensor:
        path, stored = self._places[name]
        with safe_open(path, "pt") as file:
            tensor = file.get_tensor(stored)
        if not tensor.is_floating_point() or tensor.itemsize < 2:
            raise RegardError(
                f"{self.repository.name} stores {stored} as {tensor.dtype}. Choose a model whose "
                "weights are not quantised."
            )
        return tensor.float()

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __iter__(self) -> Iterator[str]:
        return iter(self._places)

    def __len__(self) -> int:
        return len(self._places)

    def fill(self, network: nn.Module, names: Names) -> None:
        """Gives a network on the meta device all its weights, and leaves none of ours unused."""
        weights, used = {}, set[str]()
        for name, empty in network.state_dict().items():
            source = _source(name, names)
            if absent := [theirs for theirs in source.names if theirs not in self]:
                raise self._mismatch(f"it has no {absent[0]}")
            used.update(source.names)
            weight = source.function(*(self[theirs] for theirs in source.names))
            if weight.shape != empty.shape:
                raise self._mismatch(
                    f"{source.names[0]} gives {list(weight.shape)} in place of {list(empty.shape)}"
                )
            # A copy, since the file may change under a mapping.
            weights[name] = weight.clone(memory_format=torch.contiguous_format)
        if spare := [n for n in self if n not in used and not re.match(self.family.unused, n)]:
            raise self._mismatch(f"it also has {spare[0]}")
        network.load_state_dict(weights, assign=True)

    def _mismatch(self, problem: str) -> RegardError:
        return RegardError(
            f"The weights of {self.repository.name} are not those of the {self.family.title} that "
            f"its config.json describes: {problem}. Check that both files are of one model."
        )


def _source(name: str, names: Names) -> From:
    layer = _LAYER.search(name)
    general, suffix = _LAYER.sub("{n}", name), ""
    if general not in names:
        general, dot, kind = general.rpartition(".")
        suffix = dot + kind
    entry = names[general]
    source = From((entry,)) if isinstance(entry, str) else entry
    theirs = (each.format(n=layer and layer[0]) + suffix for each in source.names)
    return From(tuple(theirs), source.function)


def _files(repository: Repository) -> list[Path]:
    if single := repository.find(_SINGLE):
        return [single]
    if (index := repository.json(_INDEX)) is None:
        absent = RegardError(
            f"{repository.name} has no {_SINGLE}. regard never opens pickled weights, such as "
            "pytorch_model.bin, as they can run code. Convert them to safetensors first."
        )
        raise repository.lacking(absent)
    places, paths = index.get("weight_map"), []
    if not isinstance(places, dict):
        raise repository.damaged(_INDEX, "it has no weight_map")
    for shard in sorted(set(map(str, places.values()))):
        if Path(shard).name != shard or not shard.endswith(".safetensors"):
            raise repository.damaged(_INDEX, f"it names {shard}, which is no file of weights")
        if (path := repository.find(shard)) is None:
            raise repository.lacking(repository.damaged(shard, "it is missing"))
        paths.append(path)
    return paths
