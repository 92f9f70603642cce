"""Downloads from the Hugging Face hub. A file that is in the cache needs no network."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from stemsep_models.model import ModelError
from stemsep_models.weights import checksum_path

# Gets the bytes so far and the file's size. It may raise to end the download.
OnDownload = Callable[[int, int], None]

TIMEOUT = 20  # seconds of silence from the server
BY_HAND = "or copy the repository's files into a folder and name it with --repo"


def hub_file(repository: str, filename: str, cache: Path, on_download: OnDownload | None) -> Path:
    path = cache / repository / filename
    if not path.exists():
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with _locked(path, on_download):
                if not path.exists():
                    _download(repository, path, on_download)
        except OSError as error:
            raise ModelError(
                f"Cannot write {path}: {error.strerror or error}; STEMSEP_CACHE_DIR moves it."
            ) from error
    return path


@contextmanager
def _locked(path: Path, on_download: OnDownload | None) -> Iterator[None]:
    """Waits for another process's download, and gives the caller its chances to cancel."""
    lock = FileLock(path.with_suffix(".lock"))
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.1)
        except Timeout:
            if on_download:
                on_download(0, 0)
    try:
        yield
    finally:
        lock.release()


def _download(repository: str, path: Path, on_download: OnDownload | None) -> None:
    from huggingface_hub import get_hf_file_metadata, hf_hub_url  # slow to import

    url = hf_hub_url(repository, path.name)
    with _network_errors(url):
        remote = get_hf_file_metadata(url, timeout=TIMEOUT)
    partial, digest = path.with_suffix(".partial"), hashlib.sha256()
    try:
        with partial.open("wb") as file:
            for chunk in _chunks(url):
                file.write(chunk)
                digest.update(chunk)
                if on_download and remote.size:
                    on_download(file.tell(), remote.size)
        # The hub's tag for a large file is its SHA-256.
        if remote.etag and len(remote.etag) == 64:
            if remote.etag != digest.hexdigest():
                raise ModelError(f"{url} was damaged on its way here; try again, {BY_HAND}.")
            checksum_path(path).write_text(remote.etag)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _chunks(url: str) -> Iterator[bytes]:
    # Unlike hf_hub_download, a plain stream reports progress finely and stops when asked to.
    from huggingface_hub import get_session

    with _network_errors(url), get_session().stream("GET", url, timeout=TIMEOUT) as response:
        yield from response.raise_for_status().iter_bytes()


@contextmanager
def _network_errors(url: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # their classes change with the hub client's HTTP library
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"the server answered {status}" if status else str(error).strip(". ") or "timed out"
        raise ModelError(
            f"Cannot download {url} ({cause}); check the connection and try again, {BY_HAND}."
        ) from error
