"""The disk fills at any point of a file, and stays full."""

import errno
import io
from types import SimpleNamespace

import pytest

from stemsep.formats import format_for
from stemsep.formats.audio_files import AudioSpec
from stemsep.formats.stem.writer import StemFormat
from stemsep.settings.options import Output
from tests.support.audio_files import music
from tests.support.stem_files import write_stem_file

SONG = music(100_000)


class SmallDisk(io.FileIO):
    room = 0

    def write(self, data):
        if self.tell() >= self.room:
            raise OSError(errno.ENOSPC, "No space left on device")
        return super().write(data[: self.room - self.tell()])


def write(path, format):
    if format == "stem":
        write_stem_file(path, [[SONG]] * 5, StemFormat(codec="alac"))
    else:
        spec = AudioSpec(44100, SONG.shape[1], "int16")
        format_for(Output(format=format)).write_file(path, [SONG], spec)


@pytest.mark.parametrize("format", ["flac", "mp3", "stem"])
def test_it_is_one_os_error_and_nothing_is_printed(format, tmp_path, monkeypatch, capfd):
    write(tmp_path / "whole", format)
    size = (tmp_path / "whole").stat().st_size
    path = SimpleNamespace(open=lambda _: io.BufferedRandom(SmallDisk(tmp_path / "cut", "w+")))
    for room in (0, size // 3, 2**15 - 100, size - 1):
        monkeypatch.setattr(SmallDisk, "room", room)
        with pytest.raises(OSError) as caught:
            write(path, format)
        assert (caught.value.errno, capfd.readouterr().err) == (errno.ENOSPC, "")
