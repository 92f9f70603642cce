"""The DJ programs: where each keeps its library, and how to tell a library by its content."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import platformdirs

from stemsep.dj import databases
from stemsep.dj.engine import reader as engine
from stemsep.dj.library import Library
from stemsep.dj.mixxx import reader as mixxx
from stemsep.dj.rekordbox import reader as rekordbox
from stemsep.dj.serato import crates as serato
from stemsep.dj.traktor import collection as traktor
from stemsep.dj.virtualdj import reader as virtualdj
from stemsep.errors import BadInput
from stemsep.system.spelling import Speller, fold

PROGRAMS = {
    "traktor": "Traktor",
    "rekordbox": "rekordbox",
    "serato": "Serato",
    "mixxx": "Mixxx",
    "engine": "Engine DJ",
    "virtualdj": "VirtualDJ",
}
SUFFIXES = (".nml", ".xml", ".crate", ".sqlite", ".db", ".vdjfolder")
REKORDBOX_EXPORT = "in rekordbox, choose File, Export Collection in xml format, and name that file"

Reader = Callable[[Path], Library]
_BY_TOP_ELEMENT: dict[str, Reader] = {
    "NML": traktor.read_collection,
    rekordbox.TOP: rekordbox.read,
    virtualdj.DATABASE_TOP: virtualdj.read,
    virtualdj.LIST_TOP: virtualdj.read_list,
}
_TOP_ELEMENT = re.compile(rf"<(?:!DOCTYPE\s+)?({'|'.join(_BY_TOP_ELEMENT)})\b".encode())
_IN_A_FOLDER = ("collection.nml", "mixxxdb.sqlite", "Database2/m.db", "m.db", virtualdj.DATABASE)
# Nothing in an encrypted file tells what it is, so these go by their names.
_LOCKED = {
    r"master\.db|exportLibrary\.db": f"is locked by rekordbox; {REKORDBOX_EXPORT}",
    r"export(Ext)?\.pdb": f"is rekordbox's database for players; {REKORDBOX_EXPORT}",
    r".*\.(serato-stems|vdjstems|stems)": "holds stems that only their program reads; "
    "name the original track, or its playlist",
}


class Found(NamedTuple):
    program: str
    path: Path


def read_library(path: Path) -> Library:
    """Raises BadInput, which names the cause."""
    if (found := _reader(path)) is None:
        raise BadInput(
            f"{path} is not a library of {', '.join(PROGRAMS.values())}, or it is damaged."
            if os.path.lexists(path)
            else f"{path} does not exist."
        )
    return found[0](found[1])


def is_library(path: Path) -> bool:
    """By a quick look. True also for a locked or damaged one: `read_library` says what to do."""
    try:
        return _reader(path) is not None
    except BadInput as error:
        return not isinstance(error.__cause__, OSError)


def find_libraries() -> list[Found]:
    """Those in the programs' usual places, on this computer's own disk first."""
    found = [Found("traktor", path) for path in traktor.find_collections()[:1]]
    speller = Speller()
    for program, place in _usual_places():
        path = speller.on_disk(place)
        is_new = all(os.path.realpath(path) != os.path.realpath(each.path) for each in found)
        if is_new and is_library(path):
            found.append(Found(program, path))
    return found


def _reader(path: Path) -> tuple[Reader, Path] | None:
    try:
        if path.is_dir():
            return _folder_reader(path)
        if not path.is_file():
            return None
        with path.open("rb") as file:
            head = file.read(4096)
    except OSError as error:
        raise BadInput(f"{path} cannot be read: {error.strerror or error}.") from error
    if head.startswith(databases.SIGNATURE):
        return _database_reader(path), path
    if head.startswith(serato.SIGNATURE):
        return serato.read, path
    text = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")  # UTF-16 too
    if text.startswith(b"<") and (top := _TOP_ELEMENT.search(text)):
        return _BY_TOP_ELEMENT[top[1].decode()], path
    for name, cause in _LOCKED.items():
        if re.fullmatch(name, path.name, re.IGNORECASE):
            raise BadInput(f"{path} {cause}.")
    return None


def _folder_reader(folder: Path) -> tuple[Reader, Path] | None:
    """Only a program's own folder. One of music stays that, whatever else is in it."""
    if fold(folder.resolve().name) in (fold(serato.FOLDER), "subcrates"):
        return serato.read, folder
    files = (folder / name for name in (*_IN_A_FOLDER, "master.db", "exportLibrary.db"))
    return next(filter(None, (_reader(file) for file in files if file.is_file())), None)


def _database_reader(path: Path) -> Reader:
    with databases.open_database(path) as database:
        tables = database.tables()
    if tables >= mixxx.TABLES:
        return mixxx.read
    if tables >= engine.TABLES:
        return engine.read
    if tables >= {"Track", "MetaData"}:
        raise BadInput(f"{path} is from Engine Prime; open it in Engine DJ, which updates it.")
    raise BadInput(
        f"{path} is a database, but not that of Mixxx or Engine DJ. "
        f"For Serato, name its {serato.FOLDER} folder or a crate."
    )


def _usual_places() -> Iterator[tuple[str, Path]]:
    import psutil

    homes = [Path.home()]
    if "WSL_DISTRO_NAME" in os.environ:
        homes += traktor.WSL_USERS.glob("*")
    documents = [platformdirs.user_documents_path(), *(home / "Documents" for home in homes)]
    music = [platformdirs.user_music_path(), *(home / "Music" for home in homes)]
    support = [h / name for h in homes for name in ("AppData/Local", "Library/Application Support")]
    drives = [Path(each.mountpoint) for each in psutil.disk_partitions(all=sys.platform == "win32")]
    for folder in [*documents, *(home / "Desktop" for home in homes), *music]:
        # rekordbox has no fixed place for its export, but this is the name that it proposes.
        yield from (
            ("rekordbox", folder / name) for name in ("rekordbox.xml", "rekordbox/rekordbox.xml")
        )
    for home in homes:
        yield "mixxx", home / ".mixxx/mixxxdb.sqlite"
        yield "mixxx", home / ".var/app/org.mixxx.Mixxx/.mixxx/mixxxdb.sqlite"
        sandbox = "Library/Containers/org.mixxx.mixxx/Data/Library/Application Support"
        yield "mixxx", home / sandbox / "Mixxx/mixxxdb.sqlite"
    yield from (("mixxx", folder / "Mixxx/mixxxdb.sqlite") for folder in support)
    for folder in [*music, *drives]:
        yield "serato", folder / serato.FOLDER
        yield "engine", folder / "Engine Library/Database2/m.db"
    for folder in [*support, *documents]:
        yield "virtualdj", folder / "VirtualDJ" / virtualdj.DATABASE
