"""The record of every file that stemsep wrote: from which audio, and with which settings.

A file is looked up by its name below the output folder and recognised by its fingerprint, so the
records still hold when the folder comes back under another mount point.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass

from stemsep.errors import DiskError
from stemsep.store.fingerprint import Fingerprint
from stemsep.system.paths import data_dir
from stemsep.system.spelling import fold

VERSION = 1
_SCHEMA = f"""
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS outputs (
        path BLOB, audio TEXT, name BLOB, source BLOB, record TEXT, PRIMARY KEY (path, audio)
    );
    CREATE INDEX IF NOT EXISTS by_name ON outputs (name);
    CREATE INDEX IF NOT EXISTS by_source ON outputs (source);
    PRAGMA user_version = {VERSION};
    COMMIT;
"""


@dataclass(frozen=True)
class Record:
    name: str  # below the output folder, with forward slashes
    file: Fingerprint
    source: Fingerprint
    recipe: str
    gain: float
    warnings: list[str]


class Records:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def named(self, names: Iterable[str]) -> list[list[Record]]:
        """For each name: the files that have it, in any case and output folder, newest first."""
        keys = [_key(fold(name)) for name in names]
        query = f"SELECT name, record FROM outputs WHERE name IN ({','.join('?' * len(keys))})"
        rows = self._database.execute(f"{query} ORDER BY rowid DESC", keys).fetchall()
        return [[_record(text) for name, text in rows if name == key] for key in keys]

    def has_output(self, real_path: str) -> bool:
        return self._any("SELECT 1 FROM outputs WHERE path = ?", real_path)

    def has_source(self, real_path: str) -> bool:
        return self._any("SELECT 1 FROM outputs WHERE source = ?", real_path)

    def add(self, records: Iterable[Record]) -> None:
        """Durably, and beside what is known of the files that these will replace."""
        rows = (
            (
                _key(each.file.path),
                each.file.audio,
                _key(fold(each.name)),
                _key(each.source.path),
                json.dumps(asdict(each)),
            )
            for each in records
        )
        with self._database:
            self._database.executemany("INSERT OR REPLACE INTO outputs VALUES (?,?,?,?,?)", rows)

    def forget_replaced(self, records: Iterable[Record]) -> None:
        rows = ((_key(each.file.path), each.file.audio) for each in records)
        with self._database:
            self._database.executemany("DELETE FROM outputs WHERE path = ? AND audio != ?", rows)

    def _any(self, query: str, path: str) -> bool:
        return self._database.execute(query, [_key(path)]).fetchone() is not None


@contextmanager
def open_records() -> Iterator[Records]:
    """For one thread. Any number of threads and processes may each have their own."""
    path = data_dir() / "outputs.sqlite3"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise DiskError(
            f"Cannot make {path.parent}: {error.strerror}; move it with STEMSEP_DATA_DIR."
        ) from error
    try:
        with closing(sqlite3.connect(path, timeout=60)) as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version > VERSION:
                raise DiskError(
                    f"{path} has version {version}, and this stemsep reads version {VERSION}; "
                    "update stemsep."
                )
            if version == 0:
                database.executescript(_SCHEMA)
            yield Records(database)
    except sqlite3.Error as error:
        damaged = error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
        remedy = "; move it away to start a new one" if damaged else ""
        raise DiskError(
            f"Cannot use the list of finished tracks {path}: {error}{remedy}."
        ) from error


def _record(text: str) -> Record:
    values = json.loads(text)
    return Record(**values | {part: Fingerprint(**values[part]) for part in ("file", "source")})


def _key(text: str) -> bytes:
    return text.encode(errors="surrogatepass")  # a file's name need not be valid Unicode
