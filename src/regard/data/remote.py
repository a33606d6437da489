"""Files of a dataset on the Hugging Face Hub, named hf://datasets/OWNER/NAME[@REVISION]/PATH."""

import hashlib
import os
import re
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from regard.data.mapped import cache_folder
from regard.data.sources import listing
from regard.errors import RegardError

SCHEME = "hf://"
# The Hub's own conversion to Parquet, and a pull request, are revisions that hold slashes.
_ADDRESS = re.compile(
    r"hf://datasets/(?P<dataset>[\w.-]+/[\w.-]+)"
    r"(?:@(?P<revision>refs/(?:convert/\w+|pr/\d+)|[^/]+))?(?:/(?P<path>.*?))?/?"
)


def fetch(address: str) -> str:
    """The local path of the file or folder, or of a folder of the files that a pattern matches."""
    if not (found := _ADDRESS.fullmatch(address)):
        raise RegardError(
            f"{address} does not name a dataset's file. Write it as "
            "hf://datasets/OWNER/NAME/PATH, where PATH is a file, a folder or a pattern with *."
        )
    dataset, path = found["dataset"], found["path"] or ""
    patterns = [path, f"{path}/*"] if path else ["*"]
    snapshot = _download(dataset, found["revision"] and unquote(found["revision"]), patterns)
    held = (file.relative_to(snapshot).as_posix() for file in snapshot.rglob("*") if file.is_file())
    names = sorted(name for name in held if any(fnmatchcase(name, each) for each in patterns))
    if not names:
        raise RegardError(f"{dataset} has no {path or 'files'}. Check the path on its page.")
    if corrupt := [name for name in names if _deleted_as_corrupt(snapshot / name)]:
        raise RegardError(
            f"{listing(corrupt)} of {address} came corrupt, with another checksum than the Hub's, "
            "and had to be deleted. Repeat the command to download again."
        )
    if path and (snapshot / path).exists():
        return str(snapshot / path)
    return str(_gathered(snapshot, names, dataset))


def _download(dataset: str, revision: str | None, patterns: list[str]) -> Path:
    from huggingface_hub import errors, snapshot_download

    try:
        return Path(
            snapshot_download(
                dataset, repo_type="dataset", revision=revision, allow_patterns=patterns
            )
        )
    except errors.GatedRepoError as error:
        raise RegardError(
            f"{dataset} is gated. Accept its terms on the Hub, then run `hf auth login`."
        ) from error
    except errors.RevisionNotFoundError as error:
        raise RegardError(f"{dataset} has no revision {revision}. Check its page.") from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise RegardError(
            f"The Hugging Face Hub gives you no dataset {dataset}. Check the name; for a private "
            "one, run `hf auth login`."
        ) from error
    except errors.LocalEntryNotFoundError as error:
        raise RegardError(
            f"Cannot get {dataset} from the Hugging Face Hub, and the cache lacks it. Check the "
            "network (and HF_HUB_OFFLINE), or download the files and give their path."
        ) from error
    except Exception as error:  # Its HTTP client's errors pass through, and differ by version.
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise RegardError(f"Cannot download {dataset}: {cause}. Try again.") from error


def _deleted_as_corrupt(file: Path) -> bool:
    """The Hub's library checks only a file's size, but names its cached copy by its checksum."""
    blob = file.resolve()
    if blob == file.absolute() or not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", blob.name):
        return False
    # A small file has the checksum that git gives it, and a large one its SHA-256.
    of_git = len(blob.name) == 40
    digest = hashlib.sha1(b"blob %d\0" % blob.stat().st_size) if of_git else hashlib.sha256()
    with blob.open("rb") as stream:
        if hashlib.file_digest(stream, lambda: digest).hexdigest() == blob.name:
            return False
    blob.unlink()
    file.unlink()
    return True


def _gathered(snapshot: Path, names: list[str], dataset: str) -> Path:
    """A folder of links to just these files. The snapshot may hold others from earlier commands."""
    if len(names) == 1:
        return snapshot / names[0]
    common = PurePosixPath(os.path.commonpath(names))
    key = hashlib.sha256(repr((snapshot, names)).encode()).hexdigest()[:16]
    folder = cache_folder() / "hub" / key / (common.name or dataset.partition("/")[2])
    for name in names:
        link = folder / PurePosixPath(name).relative_to(common)
        link.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            link.symlink_to((snapshot / name).absolute())
    return folder
