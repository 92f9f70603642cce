"""A command that the first release lacked leaves a folder of its name to be separated."""

import pytest

from tests.support import audio_files as files
from tests.support.command import stemsep

pytestmark = pytest.mark.usefixtures("pass_through")


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("library", "analyze"):
        (tmp_path / name).mkdir()
        files.write(tmp_path / name / f"in {name}.wav", files.music(500))


@pytest.mark.parametrize(
    "words", ["library", "library -o out", "library analyze", "analyze", "analyze --flac library"]
)
def test_the_folder_is_separated(tmp_path, words):
    assert stemsep(*words.split()).status == 0
    assert list(tmp_path.glob(f"*/htdemucs/in {words.split()[0]}/vocals.*"))


def test_the_commands_own_words_choose_the_command(tmp_path):
    assert stemsep("library", "list", "analyze").out == "     1  analyze\n"
    assert "bpm" in stemsep("analyze", "library", "--json").results[0]
    assert "unlink" in stemsep("library", "--help").out
    assert not (tmp_path / "separated").exists()
