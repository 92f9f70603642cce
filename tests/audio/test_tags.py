import base64
from dataclasses import fields, replace

import mutagen
import numpy as np
import pytest
from mutagen import asf, flac, id3

from stemsep.audio.tags import Cover, Tags, read_tags, write_tags
from tests.support import audio_files as files
from tests.support.decoding import decode_healthy

SONG = files.music(5000)
COVER = Cover(files.PNG, "image/png")
FULL = replace(
    Tags(**{field.name: f"{field.name} é & 日本" for field in fields(Tags)}),
    **{"bpm": 124, "year": "2021-03-04", "track": 3, "track_total": 12, "cover": COVER},
)


@pytest.mark.parametrize("kind", ["wav", "aiff", "flac", "mp3", "m4a"])
def test_tags_round_trip_and_replace_the_old(tmp_path, kind):
    path = files.write(tmp_path / "a.tmp", SONG, kind=kind, metadata={"title": "Old"})
    audio = decode_healthy(path)
    write_tags(path, FULL)
    first = path.read_bytes()
    assert read_tags(path) == FULL
    assert read_tags(path, cover=False) == replace(FULL, cover=None)
    assert FULL.title in mutagen.File(path).pprint()
    write_tags(path, FULL)
    assert path.read_bytes() == first
    write_tags(path, Tags(artist="Only"))
    assert read_tags(path) == Tags(artist="Only")
    assert np.array_equal(decode_healthy(path), audio)


@pytest.mark.parametrize("kind", ["wav", "flac", "mp3", "m4a", "opus", "wma", "wv", "mkv", "avi"])
def test_tags_written_by_ffmpeg(tmp_path, kind):
    metadata = {"title": "Été", "artist": "Mira", "genre": "House", "comment": "Peak"}
    path = files.write(tmp_path / "a", SONG, 48000, kind, metadata=metadata)
    assert read_tags(path) == Tags(**metadata)


def test_id3_as_found_in_the_wild(tmp_path):
    path = files.write(tmp_path / "a.mp3", SONG)
    tags = id3.ID3()
    tags.add(id3.TPE1(encoding=3, text=["A", "B"]))
    tags.add(id3.TCON(text="(35)"))
    tags.add(id3.TBPM(text="127,50"))
    tags.add(id3.TRCK(text="A1"))
    tags.add(id3.COMM(desc="iTunNORM", lang="eng", text="0000"))
    tags.add(id3.APIC(type=4, desc="back", data=files.JPEG))
    tags.add(id3.APIC(type=3, mime="image/jpg", data=files.PNG))
    tags.save(path)
    assert read_tags(path) == Tags(artist="A, B", genre="House", bpm=127.5, cover=COVER)


def test_covers_in_ogg_and_wma(tmp_path):
    picture = flac.Picture()
    picture.data = files.PNG
    ogg = mutagen.File(files.write(tmp_path / "a.ogg", SONG))
    ogg.update(metadata_block_picture=base64.b64encode(picture.write()).decode(), Key="8A")
    ogg.save()
    assert read_tags(tmp_path / "a.ogg") == Tags(key="8A", cover=COVER)
    wma = asf.ASF(files.write(tmp_path / "a.wma", SONG))
    wma["WM/Picture"] = b"\3" + len(files.PNG).to_bytes(4, "little") + bytes(4) + files.PNG
    wma.save()
    assert read_tags(tmp_path / "a.wma").cover == COVER
