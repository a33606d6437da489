"""Finding a published model's files: in a folder, or on the Hugging Face Hub by name.

Only JSON, text and safetensors files are ever asked for.
"""

import json
import os
import re
from pathlib import Path
from typing import Any

from regard.errors import RegardError

CONFIG = "config.json"
_NAME = re.compile(r"([A-Za-z0-9][\w.-]{0,95}/)?[A-Za-z0-9][\w.-]{0,95}", re.ASCII)


def is_published(name: str) -> bool:
    """A folder with a config.json, or a name that the Hub could have and that is no local path.

    What lies in a local folder, as runs/typo does, is a name only if that model is in the cache.
    """
    path = Path(name)
    if os.path.exists(name):  # noqa: PTH110 (a long name makes Path.exists raise)
        return (path / CONFIG).is_file() and not (path / "settings.json").exists()
    if not _NAME.fullmatch(name):
        return False
    if len(path.parts) == 1 or not path.parent.exists():
        return True
    from huggingface_hub import try_to_load_from_cache

    return isinstance(try_to_load_from_cache(name, CONFIG), str)


class Repository:
    def __init__(self, name: str) -> None:
        self.name = name
        self.folder = Path(name) if Path(name).is_dir() else None
        self.revision: str | None = None  # Once known, every file comes from this commit.
        self.unreached: list[str] = []  # Files that the model may have, but the Hub is silent.

    def find(self, file: str) -> Path | None:
        """The file on this machine, or None if it cannot be had. A cached copy is used as is."""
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
        except errors.GatedRepoError as error:
            raise RegardError(
                f"{self.name} is gated. Accept its terms on the Hub, then run `hf auth login`."
            ) from error
        except (errors.HFValidationError, errors.EntryNotFoundError, OSError) as error:
            # A mirror's refusal arrives as the cause of a file that is not in the cache.
            replies = (getattr(each, "response", None) for each in (error, error.__cause__))
            status = next((reply.status_code for reply in replies if reply is not None), None)
            if status in (401, 403, 404) or isinstance(error, errors.HFValidationError):
                return None
            if not isinstance(error, errors.LocalEntryNotFoundError):
                cause = str(error).strip().partition("\n")[0].rstrip(".")
                raise RegardError(
                    f"Cannot download {file} of {self.name}: {cause}. Try again."
                ) from error
            self.unreached.append(file)
            return None

    def lacking(self, error: RegardError) -> RegardError:
        """The error for a file that cannot be done without, unless it was only out of reach."""
        if not self.unreached:
            return error
        return RegardError(
            f"There is no folder {self.name}, and the Hugging Face Hub cannot be reached for its "
            f"{self.unreached[0]}. Check the name and the network (and HF_HUB_OFFLINE), or give a "
            "folder with the model's files."
        )

    def missing(self) -> RegardError:
        return RegardError(
            f"{self.name} is neither a folder nor a model that the Hugging Face Hub gives you. "
            "Check the name, such as google-t5/t5-small; for a private one, run `hf auth login`."
        )
