"""What a caller can choose, as plain data. The command line imports this before NumPy."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

from stemsep.errors import UsageError

Preset = Literal["fast", "balanced", "best"]
Precision = Literal["auto", "fp32", "mixed", "int8"]
Residual = Literal["other", "none"]
Format = Literal["wav", "aiff", "flac", "mp3"]
Depth = Literal["source", "int16", "int24", "float32"]
ClipMode = Literal["rescale", "clamp", "none"]

MAX_SHIFTS = 100
MAX_OVERLAP = 0.95
MP3_BITRATES = (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320)


@dataclass(frozen=True, kw_only=True)
class Runtime:
    """Where the weights come from, and what runs them."""

    device: str = "auto"
    precision: Precision = "auto"
    jobs: int = 0  # segments that the CPU works on at once; 0 fits the machine
    repo: Path | None = None  # a folder of weights; the default is STEMSEP_MODEL_DIR, then the hub

    def __post_init__(self) -> None:
        _check_choice("precision", self.precision, Precision)
        if self.jobs < 0:
            raise UsageError(f"jobs must be 0 or more, not {self.jobs}.")


@dataclass(frozen=True, kw_only=True)
class Separation:
    """Everything that decides what the stems sound like."""

    model: str = "htdemucs"
    overlap: float = 0.25
    shifts: int = 0
    residual: Residual = "other"

    def __post_init__(self) -> None:
        _check_choice("residual", self.residual, Residual)
        if not 0 <= self.overlap <= MAX_OVERLAP:
            raise UsageError(f"overlap must be from 0 to {MAX_OVERLAP}, not {self.overlap}.")
        if not 0 <= self.shifts <= MAX_SHIFTS:
            raise UsageError(f"shifts must be from 0 to {MAX_SHIFTS}, not {self.shifts}.")


@dataclass(frozen=True, kw_only=True)
class Output:
    """Which files are written for a track, and how they are encoded."""

    format: Format = "wav"
    depth: Depth = "source"
    mp3_bitrate: int = 320
    clip_mode: ClipMode = "rescale"
    two_stems: str | None = None  # this stem, and all the others as one
    stems: tuple[str, ...] = ()  # only these; the default is all
    filename: str = "{track}/{stem}.{ext}"

    def __post_init__(self) -> None:
        _check_choice("format", self.format, Format)
        _check_choice("depth", self.depth, Depth)
        _check_choice("clip mode", self.clip_mode, ClipMode)
        if self.mp3_bitrate not in MP3_BITRATES:
            rates = ", ".join(map(str, MP3_BITRATES))
            raise UsageError(f"An MP3's bitrate must be one of {rates}, not {self.mp3_bitrate}.")
        if self.two_stems and self.stems:
            raise UsageError("Choose either two stems or a list of stems, not both.")
        if self.depth == "float32" and self.format == "flac":
            raise UsageError("FLAC cannot hold float samples; choose WAV, or 24 bits.")


@dataclass(frozen=True)
class Quality:
    """What a preset stands for."""

    model: str = "htdemucs"
    overlap: float = 0.25
    precision: Precision = "auto"


PRESETS: dict[Preset, Quality] = {
    "fast": Quality(overlap=0.05, precision="int8"),
    "balanced": Quality(),
    "best": Quality(model="htdemucs_ft"),
}


def _check_choice(name: str, value: str, choices: Any) -> None:
    if value not in get_args(choices):
        raise UsageError(f"{name} must be one of {', '.join(get_args(choices))}, not {value!r}.")
