"""WAV, AIFF, FLAC and MP3: the formats that give each stem a file of its own."""

from abc import abstractmethod
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Event
from typing import BinaryIO, NamedTuple

from stemsep.audio.decode.source import SourceInfo
from stemsep.audio.encode import pcm
from stemsep.audio.tags import Tags, write_tags
from stemsep.cache.separated import SeparatedStems
from stemsep.cache.stems import StoreEntry
from stemsep.engine.mix import reported
from stemsep.engine.resample import resample, resampled_frames
from stemsep.errors import BadInput
from stemsep.formats import part_title, stem_title
from stemsep.formats.base import (
    LOSSLESS_SHARE,
    Headroom,
    OutputFormat,
    Recipe,
    headroom,
    unlike_defaults,
)
from stemsep.progress import Monitor
from stemsep.settings.options import PLAYER_RATES
from stemsep.system.child_pool import HELPERS, SHORT_AUDIO
from stemsep.system.locks import POLL
from stemsep_models import Samples


class AudioSpec(NamedTuple):
    """The rate, length and source depth of the audio that goes into a file."""

    sample_rate: int
    frames: int
    depth: pcm.SampleDepth


class AudioFiles(OutputFormat):
    """A format with one stereo file for each stem. A subclass supplies `encode`."""

    keeps_float = False  # float samples are stored as they are, so they never clip

    @abstractmethod
    def encode(self, file: BinaryIO, blocks: Iterable[Samples], spec: AudioSpec) -> None:
        """Write blocks [2, n] at `spec.depth`."""

    def depth(self, source: pcm.SampleDepth) -> pcm.SampleDepth:
        depth = super().depth(source)
        return "int24" if depth == "float32" and self.output.for_players else depth

    def sample_rate(self, source: int) -> int:
        """The rate of the files. It is not in the recipe, since it matters for few sources."""
        if not self.output.for_players or source in PLAYER_RATES:
            return source
        return 44100 if source % 11025 == 0 else 48000

    def tag(self, path: Path, tags: Tags) -> None:
        write_tags(path, tags)

    def files(self, stems: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
        spellings = {stem.casefold(): stem for stem in stems}
        typed = [self.output.two_stems] if self.output.two_stems else self.output.stems
        chosen = [spellings.get(name.casefold(), name) for name in typed] or stems
        chosen = [*chosen, f"no_{chosen[0]}"] if self.output.two_stems else chosen
        rests = {f"no_{one}": tuple(stem for stem in stems if stem != one) for one in stems}
        return {name: rests.get(name, (name,)) for name in chosen}

    def file_tags(self, stem: str, stems: Container[str], tags: Tags) -> Tags:
        # The title says what the file's name says.
        part = part_title(stem, stems) if "{stem_title" in self.filename else stem_title(stem)
        return replace(tags, title=f"{tags.title} ({part})")

    def bytes_per_second(self, source: SourceInfo) -> float:
        return self.sample_rate(source.sample_rate) * 2 * pcm.SAMPLE_BYTES[self.depth(source.depth)]

    def check_length(self, source: Path, info: SourceInfo, frames: int) -> None:
        self.check_fits(source, AudioSpec(info.sample_rate, frames, info.depth))

    def check_fits(self, path: Path, spec: AudioSpec) -> None:
        """Raise BadInput, which names `path`, if one file cannot hold this much."""

    def exact_depth(self, source: pcm.SampleDepth) -> pcm.SampleDepth | None:
        return self.depth(source) if self.keeps_float else super().exact_depth(source)

    def headroom(self, peak: float, source: pcm.SampleDepth) -> Headroom:
        if self.keeps_float and self.depth(source) == "float32":
            return Headroom()
        return headroom(peak, self.output.clip_mode)

    def write(
        self, stems: SeparatedStems, tags: Tags, paths: Mapping[str, Path], monitor: Monitor
    ) -> Headroom:
        spec = AudioSpec(stems.sample_rate, stems.frames, stems.depth)
        self.check_fits(stems.source, spec)  # kept stems have had no check
        files = {paths[stem]: parts for stem, parts in self.files(stems.stems).items()}
        room = self.write_files(stems.entry, files, spec, monitor)
        for stem, path in paths.items():
            self.tag(path, self.file_tags(stem, paths, tags))
        return room

    def write_files(
        self,
        entry: StoreEntry,
        files: Mapping[Path, Sequence[str]],
        spec: AudioSpec,
        monitor: Monitor,
    ) -> Headroom:
        """Write each file from the sum of its parts in the store, all at once and at one gain."""
        source_rate, rate = spec.sample_rate, self.sample_rate(spec.sample_rate)
        spec = AudioSpec(rate, resampled_frames(spec.frames, source_rate, rate), spec.depth)

        def peak(parts: Sequence[str]) -> float:
            if rate == source_rate:
                return entry.peak(parts)
            blocks = _summed(entry, parts, source_rate, spec)
            return max(float(abs(block).max()) for block in blocks)  # resampling overshoots

        room = self.headroom(max(map(peak, files.values())), spec.depth)
        seconds, written, stop = spec.frames / rate, dict.fromkeys(files, 0.0), Event()

        def write(path: Path) -> None:
            blocks = partial(_summed, entry, files[path], source_rate, spec)
            work = partial(self._write_at_gain, path, blocks, room.gain, spec)
            own = Monitor(lambda now: written.update({path: now.done}), stop)
            HELPERS.run(work, own) if self.uses_ffmpeg and seconds >= SHORT_AUDIO else work(own)

        with ThreadPoolExecutor(len(files), "writer") as pool:
            try:
                running = {pool.submit(write, path) for path in files}
                while running:
                    finished, running = wait(running, POLL, FIRST_EXCEPTION)
                    for future in finished:
                        future.result()
                    monitor.report("write", min(written.values()), seconds)
            finally:
                stop.set()
        return room

    def _write_at_gain(
        self,
        path: Path,
        blocks: Callable[[], Iterator[Samples]],
        gain: float,
        spec: AudioSpec,
        monitor: Monitor,
    ) -> None:
        scaled = blocks() if gain == 1 else (block * gain for block in blocks())
        counted = reported(scaled, monitor, "write", spec.sample_rate, spec.frames)
        self.write_file(path, counted, spec)

    def write_file(self, path: Path, blocks: Iterable[Samples], spec: AudioSpec) -> None:
        """Write exactly `spec.frames` frames, without tags."""
        self.check_fits(path, spec)
        spec = spec._replace(depth=self.depth(spec.depth))
        with path.open("w+b") as file:
            self.encode(file, _counted(blocks, spec.frames), spec)


class Wav(AudioFiles):
    extension = "wav"
    keeps_float = True

    def encode(self, file: BinaryIO, blocks: Iterable[Samples], spec: AudioSpec) -> None:
        file.write(pcm.wav_header(spec.depth, spec.sample_rate, spec.frames))
        pcm.write_samples(file, blocks, spec.depth, "little")


class Aiff(AudioFiles):
    extension = "aiff"
    keeps_float = True

    def check_fits(self, path: Path, spec: AudioSpec) -> None:
        if (size := spec.frames * 2 * pcm.SAMPLE_BYTES[self.depth(spec.depth)]) > pcm.AIFF_LIMIT:
            raise BadInput(
                f"{path} would take {size / 2**30:.1f} GB, and an AIFF file ends at 2 GB; "
                "choose WAV or FLAC."
            )

    def encode(self, file: BinaryIO, blocks: Iterable[Samples], spec: AudioSpec) -> None:
        file.write(pcm.aiff_header(spec.depth, spec.sample_rate, spec.frames))
        pcm.write_samples(file, blocks, spec.depth, "big")


class Flac(AudioFiles):
    extension = "flac"
    uses_ffmpeg = True

    def bytes_per_second(self, source: SourceInfo) -> float:
        return super().bytes_per_second(source) * LOSSLESS_SHARE

    def encode(self, file: BinaryIO, blocks: Iterable[Samples], spec: AudioSpec) -> None:
        from stemsep.audio.encode.compress import write_flac  # a WAV need not wait for PyAV

        write_flac(file, blocks, spec.sample_rate, 16 if spec.depth == "int16" else 24)


class Mp3(AudioFiles):
    extension = "mp3"
    uses_ffmpeg = True

    def recipe(self) -> Recipe:
        return super().recipe() | unlike_defaults(mp3_bitrate=(self.output.mp3_bitrate, 320))

    def exact_depth(self, source: pcm.SampleDepth) -> None:
        return None

    def bytes_per_second(self, source: SourceInfo) -> float:
        return self.output.mp3_bitrate * 125

    def encode(self, file: BinaryIO, blocks: Iterable[Samples], spec: AudioSpec) -> None:
        from stemsep.audio.encode.compress import write_mp3

        write_mp3(file, blocks, spec.sample_rate, self.output.mp3_bitrate)


def _summed(
    entry: StoreEntry, parts: Sequence[str], source_rate: int, spec: AudioSpec
) -> Iterator[Samples]:
    return resample(entry.blocks(parts), source_rate, spec.sample_rate, spec.frames)


def _counted(blocks: Iterable[Samples], frames: int) -> Iterator[Samples]:
    """Pass on the blocks that are not empty, and fail if the header lied about their total."""
    total = 0
    for block in blocks:
        total += block.shape[1]
        if block.size:
            yield block
    if total != frames:
        raise ValueError(f"Expected {frames} frames, but got {total}.")
