"""What the committed vectors hold."""

from pathlib import Path

FILE = Path(__file__).with_name("demucs.npz")
FRAMES = 27001  # three whole segments of a tiny model, and a short one
STEP = 37  # every 37th sample is kept

CASES = {
    "htdemucs": {"model": "htdemucs"},
    "bag": {"model": "htdemucs_ft"},
    "six": {"model": "htdemucs_6s"},
    "overlap": {"model": "htdemucs", "overlap": 0.6},
    "shifts": {"model": "htdemucs", "shifts": 3},
}
