"""Public sets that are downloaded by name, each from one commit of its makers' repository."""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass

from regard.data.mapped import CACHE_VARIABLE, cache_folder
from regard.errors import RegardError, warn

MIRROR_VARIABLE = "REGARD_MIRROR"
_HOST = "https://raw.githubusercontent.com"


@dataclass(frozen=True)
class PublicSet:
    name: str
    task: str
    credit: str
    folder: str  # owner/repository/commit/path
    # For "data", and for "valid" and "test" if its makers set them apart: each file's SHA-256.
    parts: Mapping[str, Mapping[str, str]]

    def fetch(self, part: str) -> list[str]:
        """The paths of a part's files, which are downloaded unless the cache has them intact."""
        return [self._fetch(name, checksum) for name, checksum in self.parts[part].items()]

    def _fetch(self, name: str, checksum: str) -> str:
        import pooch

        path = cache_folder() / "sets" / self.name / name
        url = f"{os.environ.get(MIRROR_VARIABLE, _HOST).rstrip('/')}/{self.folder}/{name}"
        pooch.get_logger().setLevel(logging.WARNING)
        if not path.exists():
            warn(f"Downloading {url} to {path.parent}.")
        fix = f"Try again, or fetch {url} another way and save it as {path}."
        try:
            return pooch.retrieve(url, f"sha256:{checksum}", name, path.parent)
        except OSError as error:  # Those of requests are among them.
            if error.errno:
                raise RegardError(
                    f"Cannot save {path}: {error.strerror}. Mend that, or set {CACHE_VARIABLE} to "
                    "another folder."
                ) from error
            raise RegardError(f"Cannot download {self.name}: {_cause(error)}. {fix}") from error
        except ValueError as error:
            raise RegardError(
                f"The {name} that came is not that of {self.name}: its checksum differs, so it was "
                f"deleted. {fix}"
            ) from error


def _cause(error: OSError) -> str:
    from requests import exceptions

    if isinstance(error, exceptions.HTTPError) and error.response is not None:
        return f"the server answered {error.response.status_code} {error.response.reason}"
    if isinstance(error, exceptions.ChunkedEncodingError):
        return "the reply was cut short"
    if isinstance(error, ValueError):
        return f"{MIRROR_VARIABLE} is not an address such as https://example.org"
    return "the server cannot be reached"


_MULTI30K = PublicSet(
    "multi30k",
    "translation",
    "Multi30k, English to French: Elliott, Frank, Sima'an and Specia (2016), and Elliott, Frank, "
    "Barrault, Bougares and Specia (2017), on captions from Flickr30k (Young et al., 2014). It "
    "states no licence; its pictures are for non-commercial research and education.",
    "multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1/raw",
    {
        "data": {
            "train.en.gz": "d79cfa999dd4c51d2cb42499b6796d5a882c3a8a961923c25a898c90f8bbd56f",
            "train.fr.gz": "622e75069e9f4c577425c4f277116ce66e63a2401c0a2312d90073cb12379a3c",
        },
        "valid": {
            "val.en.gz": "14f7d25ddd868909a9213e361768460edcacdd6ab9d1e77b92560dc10c10dc28",
            "val.fr.gz": "ca3106f1a72390591d25f6c45cb4cd39dec4cd3f123e099748a3ce5256c160e9",
        },
        "test": {
            "test_2016_flickr.en.gz": (
                "611d361c6334bc7246101d48097c13cf5c4413c5befc793cc629934359d532d9"
            ),
            "test_2016_flickr.fr.gz": (
                "6d326e188d259fb1d04ac19eae3af956559b3a0b93d7635e56c90987c40c8b90"
            ),
        },
    },
)
_SHAKESPEARE = PublicSet(
    "shakespeare",
    "language",
    "Tiny Shakespeare: compiled by Andrej Karpathy for char-rnn, which has the MIT licence.",
    "karpathy/char-rnn/6f9487a6fe5b420b7ca9afb0d7c078e37c1d1b4e/data/tinyshakespeare",
    {"data": {"input.txt": "86c4e6aa9db7c042ec79f339dcb96d42b0075e16b8fc2e86bf0ca57e2dc565ed"}},
)
_ETTH1 = PublicSet(
    "etth1",
    "forecast",
    "ETTh1: Haoyi Zhou et al. (2021), with Beijing Guowang Fuda Science & Technology Development "
    "Company, under CC BY-ND 4.0.",
    "zhouhaoyi/ETDataset/1d16c8f4f943005d613b5bc962e9eeb06058cf07/ETT-small",
    {"data": {"ETTh1.csv": "f18de3ad269cef59bb07b5438d79bb3042d3be49bdeecf01c1cd6d29695ee066"}},
)
SETS = {each.name: each for each in (_MULTI30K, _SHAKESPEARE, _ETTH1)}


def public_set(name: str) -> PublicSet | None:
    """The set of this name, in any case, unless a file or folder has the name."""
    return None if os.path.lexists(name) else SETS.get(name.lower())
