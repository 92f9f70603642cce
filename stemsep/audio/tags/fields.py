"""The allow-list of tags, and what each is called in each format."""

from dataclasses import dataclass, field
from typing import NamedTuple

MAX_COVER_BYTES = 16_000_000  # just under what a FLAC block holds
MAX_TEXT = 10_000  # characters
FREEFORM = "----:com.apple.iTunes:"


@dataclass(frozen=True)
class Cover:
    data: bytes = field(repr=False)
    mime: str


@dataclass(frozen=True)
class Tags:
    title: str | None = None
    artist: str | None = None
    album: str | None = None
    album_artist: str | None = None
    composer: str | None = None
    grouping: str | None = None
    genre: str | None = None
    comment: str | None = None
    bpm: float | None = None
    key: str | None = None
    label: str | None = None
    remixer: str | None = None
    catalog_number: str | None = None
    isrc: str | None = None
    year: str | None = None  # or a whole date, such as 2024-05-17
    track: int | None = None
    track_total: int | None = None
    cover: Cover | None = None


class Names(NamedTuple):
    """Names are separated by "|". All are read, in any letter case; the first is written."""

    id3: str
    mp4: str
    vorbis: str  # and the other formats with free names: APE, Matroska
    asf: str
    riff: str = ""


NAMES = {
    "title": Names("TIT2", "©nam", "TITLE", "Title", "INAM"),
    "artist": Names("TPE1", "©ART", "ARTIST", "Author", "IART"),
    "album": Names("TALB", "©alb", "ALBUM", "WM/AlbumTitle", "IPRD"),
    "album_artist": Names(
        "TPE2", "aART", "ALBUMARTIST|ALBUM ARTIST|ALBUM_ARTIST", "WM/AlbumArtist"
    ),
    "composer": Names("TCOM", "©wrt", "COMPOSER", "WM/Composer"),
    "grouping": Names("TIT1|GRP1", "©grp", "GROUPING|CONTENTGROUP", "WM/ContentGroupDescription"),
    "genre": Names("TCON", "©gen", "GENRE", "WM/Genre", "IGNR"),
    "comment": Names("COMM|TXXX:COMMENT", "©cmt", "COMMENT|DESCRIPTION", "Description", "ICMT"),
    "bpm": Names("TBPM|TXXX:BPM", f"tmpo|{FREEFORM}BPM", "BPM|TEMPO", "WM/BeatsPerMinute"),
    "key": Names(
        "TKEY|TXXX:INITIALKEY",
        f"{FREEFORM}initialkey|{FREEFORM}KEY",
        "INITIALKEY|KEY|INITIAL_KEY",
        "WM/InitialKey",
    ),
    "label": Names(
        "TPUB|TXXX:LABEL",
        f"{FREEFORM}LABEL|{FREEFORM}PUBLISHER|©pub",
        "LABEL|ORGANIZATION|PUBLISHER",
        "WM/Publisher",
    ),
    "remixer": Names("TPE4", f"{FREEFORM}REMIXER", "REMIXER|MIXARTIST|REMIXED_BY", "WM/ModifiedBy"),
    "catalog_number": Names(
        "TXXX:CATALOGNUMBER",
        f"{FREEFORM}CATALOGNUMBER",
        "CATALOGNUMBER|CATALOG_NUMBER|CATALOG",
        "WM/CatalogNo",
    ),
    "isrc": Names("TSRC", f"{FREEFORM}ISRC", "ISRC", "WM/ISRC"),
    "year": Names("TDRC|TDRL", "©day", "DATE|YEAR|DATE_RELEASED", "WM/Year", "ICRD"),
    "track": Names("TRCK", "trkn", "TRACKNUMBER|TRACK|PART_NUMBER", "WM/TrackNumber", "ITRK|IPRT"),
    "track_total": Names("", "", "TRACKTOTAL|TOTALTRACKS|TOTAL_PARTS", ""),
}
