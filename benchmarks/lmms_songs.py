"""Renders an excerpt of each demo song of LMMS, and writes down its true grid.

    python -m benchmarks.lmms_songs FOLDER

An excerpt is the middle 50 seconds of its song, and starts between two beats. Songs under 25
seconds are left out. Every third song by name is held out: the analysis is not tuned on those.
"""

import argparse
import json
import os
import random
import subprocess
import tempfile
import xml.etree.ElementTree as ET
import zlib
from pathlib import Path

import soundfile

SECONDS, SHORTEST = 50, 25
TICKS = 48  # in a beat
CLIPS = ("pattern", "bbtco", "sampletco")


def read_project(path):
    data = path.read_bytes()
    return ET.fromstring(zlib.decompress(data[4:]) if path.suffix == ".mmpz" else data)


def clips(project):
    """Each clip with its track, and its first and last beat."""
    for track in project.findall("song/trackcontainer/track"):
        for clip in [each for each in track if each.tag in CLIPS]:
            start = int(clip.get("pos")) / TICKS
            yield track, clip, start, start + int(clip.get("len", 0)) / TICKS


def render(project, first, last, path):
    """Keeps only the clips that sound between two beats, which is much quicker."""
    for track, clip, start, end in list(clips(project)):
        if end < first - 4 or start > last:
            track.remove(clip)
    source = path.with_suffix(".mmp")
    ET.ElementTree(project).write(source, encoding="utf-8", xml_declaration=True)
    command = ["lmms", "--allowroot", "-c", path.with_suffix(".xml"), "render", source, "-o", path]
    subprocess.run(
        [*command, "--float", "-i", "linear", "-x", "1"],
        env={**os.environ, "QT_QPA_PLATFORM": "offscreen", "HOME": str(path.parent)},
        capture_output=True,
        check=False,  # LMMS 1.2 may crash as it exits, so the file's length is what counts
    )


def excerpt(project, path):
    """Returns the true grid, or None for a song that is too short."""
    bpm = float(project.find("head").get("bpm"))
    beat, beats = 60 / bpm, max(end for *_, end in clips(project))
    if beats * beat < SHORTEST:
        return None
    bar = max(0, int((beats - SECONDS / beat) / 8))
    lead_in = random.Random(path.stem).uniform(0.2, 3.8)
    first = 4 * (bar + 1) - lead_in
    last = min(first + SECONDS / beat, beats)
    if not path.exists():
        with tempfile.TemporaryDirectory() as folder:
            render(project, first, last, whole := Path(folder, "whole.wav"))
            rate = soundfile.info(whole).samplerate
            start, stop = round(first * beat * rate), round(last * beat * rate)
            samples, _ = soundfile.read(whole, start=start, stop=stop)
        assert len(samples) >= stop - start - rate // 10, f"LMMS did not finish {path.stem}"
        soundfile.write(path, 0.9 * samples / abs(samples).max(), rate, "PCM_16")
    return {"bpm": bpm, "first_downbeat": lead_in * beat, "seconds": (last - first) * beat}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--projects", type=Path, default=Path("/usr/share/lmms/projects"))
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    projects = [*args.projects.glob("demos/**/*.mmp*"), *args.projects.glob("shorties/*.mmp*")]
    truth = {}
    for source in sorted(projects, key=lambda path: path.stem):
        if grid := excerpt(read_project(source), args.folder / f"{source.stem}.wav"):
            truth[source.stem] = {**grid, "held_out": len(truth) % 3 == 2}
            print(source.stem, truth[source.stem], flush=True)
    (args.folder / "truth.json").write_text(json.dumps(truth, indent=1))


if __name__ == "__main__":
    main()
