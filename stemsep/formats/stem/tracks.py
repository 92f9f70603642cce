"""The five tracks of a Stem file, as any thread or process reads them from the stem store."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

from stemsep.cache.stems import MIX, StoreEntry
from stemsep.engine.resample import resampled_frames, resampled_span
from stemsep.formats.stem.metadata import MASTER, SAMPLE_RATE, STEMS, TRACKS
from stemsep_models import Samples


class Sum(NamedTuple):
    """The parts of the store that make one track."""

    added: tuple[str, ...]
    subtracted: tuple[str, ...] = ()


@dataclass(frozen=True)
class StoredTracks:
    entry: StoreEntry
    sums: tuple[Sum, ...]  # master, drums, bass, other and vocals
    stored_frames: int  # a shorter part ends in silence
    stored_rate: int = SAMPLE_RATE
    gain: float = 1.0
    clips: bool = False  # at full scale

    @classmethod
    def of_separation(cls, entry: StoreEntry, rate: int) -> Self:
        """`other` is what the rest leave, so further stems fold into it."""
        other = Sum((MIX,), ("drums", "bass", "vocals"))
        sums = Sum((MIX,)), Sum(("drums",)), Sum(("bass",)), other, Sum(("vocals",))
        return cls(entry, sums, entry.frames(MIX), rate)

    @classmethod
    def of_parts(cls, entry: StoreEntry) -> Self:
        """From parts with the tracks' names. Without a master, that is the sum of the stems."""
        master = Sum((MASTER,) if entry.frames(MASTER) else STEMS)
        sums = master, *(Sum((stem,)) for stem in STEMS)
        return cls(entry, sums, max(map(entry.frames, TRACKS)))

    @classmethod
    def of_streams(cls, entry: StoreEntry, streams: Sequence[Iterable[Samples]]) -> Self:
        """Store five streams of blocks [2, n] at 44.1 kHz."""
        for part, stream in zip(TRACKS, streams, strict=True):
            entry.fill([part], (block[None] for block in stream))
        return cls.of_parts(entry)

    @property
    def frames(self) -> int:
        return resampled_frames(self.stored_frames, self.stored_rate, SAMPLE_RATE)

    def read(self, track: int, start: int, stop: int) -> Samples:
        """[2, stop - start] at 44.1 kHz. Before frame 0 there is silence."""
        stored = partial(self._stored, self.sums[track])
        samples = resampled_span(stored, start, stop, self.stored_rate, SAMPLE_RATE)
        samples[:, : max(-start, 0)] = 0  # a resampler rings ahead of the first frame
        if self.gain != 1:
            samples *= self.gain
        return samples.clip(-1, 1) if self.clips else samples

    def _stored(self, sum: Sum, start: int, stop: int) -> Samples:
        first, *others = sum.added
        total = self.entry.read_padded(first, start, stop)
        for part in others:
            total += self.entry.read_padded(part, start, stop)
        for part in sum.subtracted:
            total -= self.entry.read_padded(part, start, stop)
        return total
