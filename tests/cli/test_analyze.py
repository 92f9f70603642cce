import pytest

from stemsep.audio.tags import Tags, read_tags, write_tags
from stemsep.dj.marks import Grid, Marks
from stemsep.dj.serato.tags import write_marks
from tests.support import audio_files as files
from tests.support import music
from tests.support.command import stemsep

MIX = music.song(music.steady(124, 9, 0.3)).sum(axis=0) / 2


@pytest.fixture
def song(tmp_path):
    return files.write_pcm(tmp_path / "song.wav", MIX, music.RATE)


def analyzed(*arguments):
    (found,) = stemsep("analyze", "--json", *arguments).results
    return found


def test_it_prints_what_it_finds_and_writes_nothing(song, pass_through, monkeypatch):
    monkeypatch.chdir(song.parent)
    assert analyzed(song) == {
        "input": str(song),
        "bpm": pytest.approx(124, abs=0.03),
        "first_downbeat": pytest.approx(0.3, abs=0.005),
        "key": "Am",
        "beat": "steady",
        "from_tags": [],
        "warnings": [],
        "error": None,
    }
    assert list(song.parent.iterdir()) == [song]


def test_no_beat_is_said_and_a_bad_file_fails_alone(tmp_path, pass_through):
    silence = files.write_pcm(tmp_path / "silence.wav", MIX * 0, music.RATE)
    (text := tmp_path / "text.mp3").write_text("not audio")
    outcome = stemsep("analyze", text, tmp_path / "gone.wav", silence)
    assert outcome.out == f"{silence}: no clear key. No beat was found, so there is no grid.\n"
    assert outcome.status == 1
    assert "text.mp3" in outcome.err
    assert "gone.wav does not exist" in outcome.err


def test_the_djs_own_grid_and_key_win_and_need_no_separation(song, pass_through):
    write_tags(song, Tags(key="9A"))
    write_marks(song, Marks(Grid.steady(100, 0.5)))
    line = f"{song}: 100.00 BPM, first downbeat at 0.500 s, key 9A (grid and key from its tags).\n"
    assert (stemsep("analyze", song).out, pass_through) == (line, [])
    found = analyzed(song, "--ignore-tags")
    assert (round(found["bpm"]), found["key"], found["from_tags"]) == (124, "Am", [])


def test_a_tagged_tempo_or_a_range_chooses_the_octave(song, pass_through):
    write_tags(song, Tags(bpm=62))
    assert analyzed(song)["bpm"] == pytest.approx(62, abs=0.03)
    assert analyzed(song, "--tempo-range", "200-300")["bpm"] == pytest.approx(248, abs=0.06)
    assert stemsep("analyze", song, "--tempo-range", "140-70").status == 2


def test_a_stem_file_is_not_separated_again(song, pass_through):
    stemsep(song, "-o", song.parent, "--format", "stem", "--codec", "alac")
    pass_through.clear()
    found = analyzed(song.with_suffix(".stem.mp4"))
    assert (found["first_downbeat"], pass_through) == (pytest.approx(0.3, abs=0.005), [])


@pytest.mark.parametrize("own", [None, 100])
def test_separate_files_get_what_the_tags_and_the_djs_grid_lack(song, pass_through, own):
    if own:
        write_marks(song, Marks(Grid.steady(own, 0.5)))
    flags = "--flac", "--two-stems", "vocals", "--analyze", "--json"
    (result,) = stemsep(song, "-o", song.parent / "out", *flags).results
    tags = read_tags(song.parent / result["outputs"]["vocals"])
    assert (tags.bpm, tags.key) == (pytest.approx(own or 124, abs=0.03), "Am")
    assert result["analysis"]["first_downbeat"] == pytest.approx(0.3, abs=0.005)


def test_pack_finds_what_the_tags_lack(tmp_path):
    stems = zip(music.STEMS, music.song(music.steady(124, 6, 0.3)) / 2, strict=True)
    paths = [files.write_pcm(tmp_path / f"{name}.wav", each, music.RATE) for name, each in stems]
    stemsep("pack", *paths, "-o", packed := tmp_path / "a.stem.mp4", "--analyze", "--codec", "alac")
    tags = read_tags(packed)
    assert (tags.bpm, tags.key) == (pytest.approx(124, abs=0.03), "Am")
