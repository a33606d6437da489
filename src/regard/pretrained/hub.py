"""Finding a published model's files: in a folder, or on the Hugging Face Hub by name.

Only JSON, text and safetensors files are ever asked for.
"""

import json
import re
from pathlib import Path
from typing import Any

from regard.errors import RegardError

CONFIG = "config.json"
_NAME = re.compile(r"([A-Za-z0-9][\w.-]*/)?[A-Za-z0-9][\w.-]*", re.ASCII)


def is_published(name: str) -> bool:
    """A folder with a config.json, or a name that the Hub could have and that is no local path."""
    path = Path(name)
    if path.exists():
        return (path / CONFIG).is_file() and not (path / "settings.json").exists()
    return bool(_NAME.fullmatch(name)) and not (len(path.parts) > 1 and path.parent.exists())


class Repository:
    def __init__(self, name: str) -> None:
        self.name = name
        self.folder = Path(name) if Path(name).is_dir() else None
        self.revision: str | None = None  # Once known, every file comes from this commit.

    def find(self, file: str) -> Path | None:
        """The file on this machine, or None if the model has none. A cached copy is used as is."""
        if self.folder is not None:
            return self.folder / file if (self.folder / file).is_file() else None
        from huggingface_hub import try_to_load_from_cache

        cached = try_to_load_from_cache(self.name, file, revision=self.revision)
        if cached is None:
            cached = self._download(file)
        if not isinstance(cached, str):  # The cache also remembers which files do not exist.
            return None
        self.revision = self.revision or Path(cached).parent.name
        return Path(cached)

    def text(self, file: str) -> str | None:
        if (path := self.find(file)) is None:
            return None
        try:
            return path.read_text("utf-8-sig")
        except (OSError, UnicodeDecodeError) as error:
            raise self.damaged(file, error) from error

    def json(self, file: str) -> dict[str, Any] | None:
        if (text := self.text(file)) is None:
            return None
        try:
            content = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise self.damaged(file, error) from error
        if not isinstance(content, dict):
            raise self.damaged(file, "it holds no settings")
        return content

    def damaged(self, file: str, cause: object) -> RegardError:
        where = (
            "Copy it again" if self.folder else "Delete it from the Hugging Face cache, and retry"
        )
        return RegardError(f"Cannot read {file} of {self.name}: {cause}. {where}.")

    def _download(self, file: str) -> str | None:
        from huggingface_hub import errors, hf_hub_download

        try:
            return hf_hub_download(self.name, file, revision=self.revision)
        except errors.LocalEntryNotFoundError as error:
            raise RegardError(
                f"There is no folder {self.name}, and the Hugging Face Hub cannot be reached for "
                f"its {file}. Check the name and the network (and HF_HUB_OFFLINE), or give a "
                "folder with the model's files."
            ) from error
        except errors.GatedRepoError as error:
            raise RegardError(
                f"{self.name} is gated. Accept its terms on the Hub, then run `hf auth login`."
            ) from error
        except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
            raise self.missing() from error
        except errors.EntryNotFoundError:
            return None
        except (errors.HfHubHTTPError, OSError) as error:
            if getattr(getattr(error, "response", None), "status_code", None) in (401, 403, 404):
                raise self.missing() from error
            cause = str(error).strip().splitlines()[0]
            raise RegardError(
                f"Cannot download {file} of {self.name}: {cause} Try again."
            ) from error

    def missing(self) -> RegardError:
        return RegardError(
            f"{self.name} is neither a folder nor a model that the Hugging Face Hub gives you. "
            "Check the name, such as google-t5/t5-small; for a private one, run `hf auth login`."
        )
