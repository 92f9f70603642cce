"""Downloads, from the Hugging Face hub or a plain server. A file in the cache needs no network.

Not `hf_hub_download`: its wait for another process and its Xet transfers cannot be cancelled, it
would not find the files that are cached already, and a plain server needs this stream anyway.
"""

import hashlib
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import BinaryIO
from urllib.parse import urlsplit

from filelock import FileLock, Timeout

from stemsep_models.model import ModelError
from stemsep_models.weights import checksum_path, sha256_of

# Gets the bytes so far and the file's size. It may raise to end the download.
OnDownload = Callable[[int, int], None]

TIMEOUT = 20  # seconds of silence from the server


class DownloadFailed(ModelError):
    """Its arguments say what went wrong, one for each server."""

    def __str__(self) -> str:
        return (
            f"Cannot download the model: {', and '.join(self.args)}; check the connection and try "
            "again, or copy the model's files into a folder and name it with --repo."
        )


@dataclass(frozen=True)
class Downloads:
    """Wherever a `sha256` is given, the file's hash must begin with it."""

    folder: Path
    on_download: OnDownload | None = None

    def from_hub(
        self, repository: str, filename: str, revision: str = "main", sha256: str = ""
    ) -> Path:
        def fetch(file: BinaryIO) -> None:
            import huggingface_hub as hub  # slow to import

            url = hub.hf_hub_url(repository, filename, revision=revision)
            shared = hub.try_to_load_from_cache(repository, filename, revision=revision)
            # That cache, which Demucs fills too, names a large file by its SHA-256.
            known = sha256 or (
                _sha256_in(Path(shared).resolve().name) if isinstance(shared, str) else ""
            )
            if not (isinstance(shared, str) and _copy(Path(shared), file, known)):
                with _network_errors(url):
                    remote = hub.get_hf_file_metadata(url, timeout=TIMEOUT)
                known = sha256 or _sha256_in(remote.etag or "")
                self._stream(url, file, known)
            if known:
                checksum_path(path).write_text(known)

        path = self.folder / repository / filename
        return self._cached(path, fetch)

    def from_server(self, url: str, path: Path, sha256: str) -> Path:
        return self._cached(path, lambda file: self._stream(url, file, sha256))

    def from_copy(self, source: Path, path: Path, sha256: str) -> bool:
        """Take another program's download, if it is whole. It may delete its own at any time."""
        if not path.exists() and _is_sound(source, sha256):
            self._cached(path, lambda file: _copy(source, file, ""))
        return path.exists()

    def _cached(self, path: Path, fetch: Callable[[BinaryIO], object]) -> Path:
        if path.exists():
            return path
        partial = path.with_suffix(".partial")
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with self._locked(path):
                try:
                    if not path.exists():
                        with partial.open("wb") as file:
                            fetch(file)
                        partial.replace(path)
                finally:
                    partial.unlink(missing_ok=True)
        except OSError as error:
            raise ModelError(
                f"Cannot write {path}: {error.strerror or error}; STEMSEP_CACHE_DIR moves it."
            ) from error
        return path

    @contextmanager
    def _locked(self, path: Path) -> Iterator[None]:
        """Waits for another process's download, and gives the caller its chances to cancel."""
        lock = FileLock(path.with_suffix(".lock"))
        while not lock.is_locked:
            try:
                lock.acquire(timeout=0.1)
            except Timeout:
                self._report(0, 0)
        try:
            yield
        finally:
            lock.release()

    def _stream(self, url: str, file: BinaryIO, sha256: str) -> None:
        digest = hashlib.sha256()
        for chunk, size in _chunks(url):
            file.write(chunk)
            digest.update(chunk)
            self._report(file.tell(), size)
        if not digest.hexdigest().startswith(sha256):
            raise DownloadFailed(f"{_filename(url)} was damaged on its way from {_host(url)}")

    def _report(self, done: int, total: int) -> None:
        if self.on_download:
            self.on_download(done, total)


def _sha256_in(tag: str) -> str:
    """The hub's tag for a large file is its SHA-256."""
    return tag if len(tag) == 64 else ""


def _is_sound(path: Path, sha256: str) -> bool:
    try:
        return sha256_of(path).startswith(sha256)
    except OSError:
        return False


def _copy(source: Path, file: BinaryIO, sha256: str) -> bool:
    if sound := _is_sound(source, sha256):
        with source.open("rb") as original:
            shutil.copyfileobj(original, file)
    return sound


def _chunks(url: str) -> Iterator[tuple[bytes, int]]:
    """Each with the file's size, or 0. A transfer that breaks goes on, as long as it gains."""
    from huggingface_hub import get_session

    done = 0
    while True:
        start, headers = done, {"Range": f"bytes={done}-"} if done else {}
        try:
            with (
                _network_errors(url),
                get_session().stream("GET", url, headers=headers, timeout=TIMEOUT) as response,
            ):
                size = start + int(response.raise_for_status().headers.get("Content-Length", 0))
                if start and response.status_code != HTTPStatus.PARTIAL_CONTENT:
                    raise ConnectionError("the transfer broke, and the server cannot resume it")
                for chunk in response.iter_bytes():
                    done += len(chunk)
                    yield chunk, size
            return
        except DownloadFailed:
            if done == start:
                raise


@contextmanager
def _network_errors(url: str) -> Iterator[None]:
    from huggingface_hub.errors import OfflineModeIsEnabled

    try:
        yield
    except OfflineModeIsEnabled as error:
        raise DownloadFailed(f"HF_HUB_OFFLINE keeps stemsep from {_host(url)}") from error
    except Exception as error:  # their classes change with the hub client's HTTP library
        status = getattr(getattr(error, "response", None), "status_code", None)
        problem = f"refused {_filename(url)} (HTTP {status})" if status else "is out of reach"
        raise DownloadFailed(f"{_host(url)} {problem}") from error


def _host(url: str) -> str:
    return urlsplit(url).hostname or url


def _filename(url: str) -> str:
    return url.rpartition("/")[2]
