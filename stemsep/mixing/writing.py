"""Writes an edit as tagged audio files that never clip."""

from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from stemsep.audio.blocks import BLOCK_FRAMES, reblocked
from stemsep.audio.tags import Tags
from stemsep.audio.tags.loops import LoopInfo, add_loop_info
from stemsep.cache.stems import MIX, StoreEntry, temporary_entry
from stemsep.dj import keys
from stemsep.dj.clocks import lead_in
from stemsep.dj.marks import Cue, Marks
from stemsep.dj.serato import markers
from stemsep.dj.serato import tags as serato
from stemsep.errors import UsageError, counted, raise_if_cancelled
from stemsep.formats import format_for
from stemsep.formats.audio_files import AudioFiles, AudioSpec
from stemsep.formats.base import Headroom, headroom
from stemsep.mixing.mixdown import Mixdown
from stemsep.mixing.stems import Stems
from stemsep.mixing.target import Target
from stemsep.mixing.timeline import Timeline
from stemsep.progress import Monitor
from stemsep.settings.options import Output
from stemsep.system.disks import write_errors
from stemsep.system.paths import cache_dir
from stemsep_models import Samples

MP3_OVERSHOOT = 10 ** (1 / 20)  # an MP3 decodes to higher peaks than went in


@dataclass(frozen=True)
class EditWriter:
    """`tags` and `cues` are the track's."""

    stems: Stems
    target: Target
    tags: Tags
    cues: tuple[Cue, ...] = ()

    def write(self, paths: Mapping[str, Path], output: Output, monitor: Monitor) -> Headroom:
        """Write the mix if `paths` has the key MIX, or else each stem named, in whole bars.

        All files get one gain. The paths' suffixes are ignored.
        """
        format, stems = audio_format(output), self.stems
        timeline = Timeline(self.target, stems, MIX not in paths, monitor.cancel)
        spec = AudioSpec(stems.sample_rate, timeline.frames, stems.depth)
        format.check_fits(Path(self.target.name()), spec)
        marks, warnings = self._marks(timeline)
        # The gain depends on the highest peak, so the samples wait in the cache until it is known.
        with temporary_entry() as entry:
            with write_errors(cache_dir()), closing(self._parts(timeline, paths, monitor)) as parts:
                entry.require_space(timeline.frames, len(paths))
                entry.fill(list(paths), parts)
            peak = max(entry.peak([part]) for part in paths)
            gain = headroom(peak * (MP3_OVERSHOOT if output.format == "mp3" else 1), "rescale").gain
            for part, path in paths.items():
                format.write_file(path, _at_gain(entry, part, gain, monitor), spec)
                self._describe(path, None if part == MIX else part, format, timeline, marks)
        return Headroom(gain, (*self.target.notes, *warnings))

    def _parts(
        self, timeline: Timeline, paths: Mapping[str, Path], monitor: Monitor
    ) -> Generator[Samples, None, None]:
        rate, done = self.stems.sample_rate, 0
        rows = None if MIX in paths else [*map(list(self.stems.labels).index, paths)]
        with closing(
            Mixdown(self.stems, self.target, timeline, apart=bool(rows)).blocks()
        ) as blocks:
            parts = (block[rows] if rows else block.sum(axis=0)[None] for block in blocks)
            for block in reblocked(parts, BLOCK_FRAMES):
                done += block.shape[-1]
                monitor.report("write", done / rate, timeline.frames / rate)
                yield block

    def _marks(self, timeline: Timeline) -> tuple[Marks, list[str]]:
        marks = timeline.marks(self.cues)
        cues, lost = markers.on_pads(marks.cues)
        warnings = []
        if outside := len(self.cues) - len(marks.cues):
            warnings.append(f"The edit leaves out the place of {counted(outside, 'cue')}.")
        if lost:
            warnings.append(f"A file's tags have no pad left for {counted(len(lost), 'cue')}.")
        return replace(marks, cues=tuple(cues)), warnings

    def _describe(
        self, path: Path, stem: str | None, format: AudioFiles, timeline: Timeline, marks: Marks
    ) -> None:
        if beats := timeline.beats:
            bpm = beats * 60 * self.stems.sample_rate / timeline.frames
            key = keys.tagged_key(self.target.key or "")
            tonic, minor = (None, False) if key is None else (key % 12, keys.is_minor(key))
            add_loop_info(path, LoopInfo(beats, round(bpm, 3), tonic, minor))
        format.tag(path, self.target.tags(self.tags, stem))
        if marks:
            serato.write_marks(path, marks.shifted(serato.clock(lead_in(path))))


def audio_format(output: Output) -> AudioFiles:
    if not isinstance(format := format_for(output), AudioFiles):
        raise UsageError(
            "A mix is one stereo file, so it cannot be a Stem file; choose WAV or FLAC."
        )
    return format


def _at_gain(entry: StoreEntry, part: str, gain: float, monitor: Monitor) -> Iterator[Samples]:
    for block in entry.blocks([part]):
        raise_if_cancelled(monitor.cancel)
        yield block * gain
