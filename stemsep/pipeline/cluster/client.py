"""Separates tracks on a Dask cluster: the source travels there, and its files come back."""

import time
import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Event, Lock, Semaphore
from typing import Any

import distributed

from stemsep.backends.chain import ChainStatus
from stemsep.errors import BadInput, Remedy, StemsepError, raise_if_cancelled
from stemsep.outputs.job import Job, WrittenFiles
from stemsep.outputs.sizes import estimated_size
from stemsep.pipeline.cluster.connection import Connection
from stemsep.pipeline.cluster.worker import Upload, WorkerUnusable, process_upload
from stemsep.progress import Monitor, Progress
from stemsep.settings.options import Precision
from stemsep.system.locks import POLL, holding

MAX_SOURCE_BYTES = 256 * 10**6  # a larger file does not travel
MAX_OUTPUT_BYTES = 10**9  # nor one whose outputs will be larger than this
MAX_BYTES_IN_FLIGHT = 2 * 10**9  # of sources, which the scheduler holds until their tracks are done
TRACKS_PER_WORKER = 3  # one travels, one is in the network, and one is encoded
TRANSFERS = 2  # at once in each direction, since each is whole in memory
MAX_STARTS = 3  # of one track, on workers that then died or stalled
FIRST_WORKER_SECONDS = 5.0  # to wait for one at the start
NEXT_WORKER_SECONDS = 30.0  # and later, as when its nanny restarts it

Download = tuple[WrittenFiles, dict[str, bytes]]


@dataclass
class _Reports:
    """What the workers have reported of one track."""

    progress: Progress | None = None
    worker: str = ""  # the address of the last to work on it
    runs: set[str] = field(default_factory=set)
    changed: Event = field(default_factory=Event)

    @property
    def seconds(self) -> float:
        return self.progress.total if self.progress and self.progress.stage != "download" else 0


class Cluster:
    """Sends tracks to Dask workers. It connects at the first track. Threads may share it."""

    def __init__(self, address: str, precision: Precision, notify: Callable[[str], None]) -> None:
        self._address, self._precision, self._notify = address, precision, notify
        self._connection: Connection | None = None
        self._tracks: dict[str, _Reports] = {}  # by the key of their task
        self._sizes: list[int] = []  # of the sources in flight
        self._connecting, self._had_workers, self._closed = Lock(), False, Event()
        self._uploads, self._downloads = Semaphore(TRANSFERS), Semaphore(TRANSFERS)

    def close(self) -> None:
        """Disconnect. The tracks in flight raise Cancelled."""
        self._closed.set()
        with self._connecting:
            if self._connection:
                self._connection.close()

    @property
    def workers(self) -> int:
        return len(self._connection.usable) if self._connection else 0

    @property
    def status(self) -> ChainStatus:
        return ChainStatus("cluster", self._address)

    def has_room(self, under_way: int) -> bool:
        is_full = under_way >= max(1, TRACKS_PER_WORKER * self.workers)
        # A track that is yet to be sent may be of the largest size.
        unsent = max(under_way - len(self._sizes), 0) * MAX_SOURCE_BYTES
        return not is_full and sum(self._sizes) + unsent < MAX_BYTES_IN_FLIGHT

    def takes(self, job: Job) -> bool:
        """Whether the track is small enough to travel."""
        with suppress(OSError):  # whoever reads it will say why
            return (
                job.source.stat().st_size <= MAX_SOURCE_BYTES
                and estimated_size(job) <= MAX_OUTPUT_BYTES
            )
        return False

    def process(self, job: Job, identity: str, monitor: Monitor) -> Download:
        """Have a worker whose model has this `identity` make a job's files, and fetch them."""
        track, size = _Reports(), job.source.stat().st_size
        self._sizes.append(size)
        try:
            for _ in range(10 * MAX_STARTS):  # a worker can die before it reports a start
                connection = self._ready(monitor.cancel)
                with connection.explaining_loss():
                    if download := self._attempt(connection, job, identity, track, monitor):
                        return download
                    connection.require_scheduler()  # its loss is no fault of the track's
                if len(track.runs) >= MAX_STARTS:
                    break
        except Exception:
            raise_if_cancelled(self._closed)  # which is then why the connection failed
            raise
        finally:
            self._sizes.remove(size)
        raise StemsepError(
            f"Each worker that took {job.source} died or stalled; ", Remedy.LEAVE_CLUSTER, "."
        )

    def _attempt(
        self, connection: Connection, job: Job, identity: str, track: _Reports, monitor: Monitor
    ) -> Download | None:
        """Send the track once. Returns None if it has to be sent again."""
        key = f"stemsep-{uuid.uuid4().hex}"
        with holding(self._uploads, monitor.cancel):
            workers, upload = connection.usable, self._upload(job, identity)
            if not workers:
                return None
            self._tracks[key], track.worker = track, ""
            future = connection.submit(process_upload, upload, key=key, workers=workers)
            del upload

        def wait_for(awaited: Any) -> bool:
            awaited.add_done_callback(lambda _: track.changed.set())
            while not awaited.done():
                connection.look()
                if len(track.runs) > MAX_STARTS or _is_stuck(connection, key, track, workers):
                    awaited.cancel()
                    return False
                if now := track.progress:
                    monitor.report(now.stage, now.done, now.total)
                raise_if_cancelled(monitor.cancel)
                track.changed.wait(2 * POLL)
                track.changed.clear()
            raise_if_cancelled(self._closed)
            return True

        try:
            if wait_for(future):
                with holding(self._downloads, monitor.cancel):
                    if wait_for(download := connection.download(future)):
                        files, seconds = download.result(), track.seconds
                        monitor.report("write", seconds, seconds)  # the worker's may come late
                        return _checked(files, job)
        except WorkerUnusable as error:
            track.runs.clear()  # no fault of the track's
            connection.refuse(*error.args)
        except (distributed.KilledWorker, CancelledError):
            pass
        finally:
            del self._tracks[key]
            future.release()
        return None

    def _upload(self, job: Job, identity: str) -> Upload:
        try:
            data = job.source.read_bytes()
        except OSError as error:
            raise BadInput(f"{job.source} cannot be read: {error.strerror}.") from error
        return Upload.of(job, data, identity, self._precision)

    def _ready(self, cancel: Event | None) -> Connection:
        """The connection, once it has a worker to use."""
        started = time.monotonic()  # before the lock, so that tracks do not each wait their turn
        with holding(self._connecting, cancel):
            raise_if_cancelled(self._closed)
            if self._connection is None or self._connection.client.status == "closed":
                self._connection = Connection(self._address, self._notify, self._on_event)
                started = time.monotonic()
            connection = self._connection
            while True:
                with connection.explaining_loss():
                    connection.look()
                if connection.usable:
                    break
                raise_if_cancelled(cancel)
                raise_if_cancelled(self._closed)
                limit = NEXT_WORKER_SECONDS if self._had_workers else FIRST_WORKER_SECONDS
                connection.require_workers(overdue=time.monotonic() - started > limit)
                time.sleep(POLL)
            if not self._had_workers:
                self._had_workers = True
                self._notify(f"Separating on the cluster at {self._address}.")
        return connection

    def _on_event(self, message: Any) -> None:
        key, worker, run, *progress = message
        if track := self._tracks.get(key):  # other clients' tracks report here too
            track.runs.add(run)
            track.worker, track.progress = worker, Progress(*progress)
            track.changed.set()


def _is_stuck(connection: Connection, key: str, track: _Reports, allowed: frozenset[str]) -> bool:
    """Whether a task must be sent again. Dask redoes it only on the `allowed` workers."""
    if not allowed & connection.usable or track.worker in connection.stalled:
        return True
    given = connection.ask("processing") if (stalled := allowed & connection.stalled) else {}
    return any(key in given.get(worker, ()) for worker in stalled)


def _checked(download: Download, job: Job) -> Download:
    """Check that a worker sent the stems that were asked for. It never gets to name a path."""
    written, contents = download
    if not contents.keys() == written.digests.keys() == job.names.keys():
        raise StemsepError("A worker sent back other files than it was asked for.")
    return download
