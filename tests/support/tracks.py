"""Small libraries of tracks, and what is in a folder afterwards."""

from pathlib import Path

from tests.support import audio_files

STEMS = ["drums", "bass", "other", "vocals"]


def track(name, seed=0, frames=6000, **options):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    rate = 48000 if path.suffix in (".opus", ".webm") else 44100
    kind = path.suffix[1:].lower()
    samples = audio_files.music(frames, rate, seed=seed) / 8
    return audio_files.write(path, samples, rate, kind, **options)


def contents(folder):
    """Every file, hidden ones too, with its bytes."""
    files = filter(Path.is_file, Path(folder).rglob("*"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def statuses(results):
    return [result.status for result in results]
