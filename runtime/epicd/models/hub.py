"""Downloads and caches files from the Hugging Face hub. A cached file needs no network and no hub library."""

import os
import sys
from pathlib import Path, PurePosixPath
from typing import Any

from epicd.domain.errors import ModelError
from epicd.domain.values import shorten


def cached_path(repo: str, filename: str, cache: Path) -> Path:
    name = PurePosixPath(f"{repo}/{filename}")
    if repo.count("/") != 1 or name.is_absolute() or ".." in name.parts or len(name.parts) < 3:
        raise ModelError(f'"{shorten(str(name), 200)}" is not a hub file; write OWNER/REPO/FILE')
    return cache / "hub" / name


def fetch(repo: str, filename: str, cache: Path) -> Path:
    """Downloads the file if needed. The write is atomic, even when two processes fetch at once."""
    if path := fetch_optional(repo, filename, cache):
        return path
    raise ModelError(f"cannot download {repo}/{filename}: the hub has no such file")


def fetch_optional(repo: str, filename: str, cache: Path) -> Path | None:
    path = cached_path(repo, filename, cache)
    if not path.is_file():
        _download(repo, filename, cache / "hub" / repo)
    return path if path.is_file() else None


def _download(repo: str, filename: str, folder: Path) -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError
    from huggingface_hub.utils import tqdm  # type: ignore[attr-defined]

    class Progress(tqdm):
        """Prints whole lines, which suit the journal and the daemon's status as well as a terminal."""

        def __init__(self, *args: Any, total: int | None = None, initial: int = 0, **options: Any) -> None:
            super().__init__(*args, total=total, initial=initial, **options | {"disable": True})  # type: ignore[no-untyped-call]
            self.size, self.done, self.shown = total or 0, initial, -1

        def update(self, n: float | None = 1) -> None:
            self.done += int(n or 0)
            percent = 100 * self.done // max(self.size, self.done, 1)
            if percent // 5 > self.shown:
                self.shown = percent // 5
                print(f"downloading {repo}/{filename}: {percent}% of {self.size / 1e6:.1f} MB", file=sys.stderr)

    try:
        hf_hub_download(repo, filename, local_dir=folder, tqdm_class=Progress)
    except RemoteEntryNotFoundError:
        return
    except Exception as error:  # The hub's errors share no base class: HTTP, transport, validation, disk.
        cause = shorten(" ".join(str(error).split()), 300)
        raise ModelError(f"cannot download {repo}/{filename}: {cause}") from error
