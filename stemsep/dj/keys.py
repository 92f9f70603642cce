"""Musical keys, in the notations that DJs use and as Traktor numbers them."""

import re

# Traktor's number is the place in this list.
NAMES = (
    *("C", "Db", "D", "Eb", "E", "F", "F#", "G", "Ab", "A", "Bb", "B"),
    *("Cm", "C#m", "Dm", "Ebm", "Em", "Fm", "F#m", "Gm", "G#m", "Am", "Bbm", "Bm"),
)
_SHARPS = {"": 0, "#": 1, "♯": 1, "sharp": 1, "b": -1, "♭": -1, "flat": -1}


def key_number(text: str) -> int | None:
    """Traktor's number for a key such as "F# minor", Camelot's "11A" or Open Key's "4m"."""
    text = re.sub(r"[\s-]", "", text).lower()
    if match := re.fullmatch("0?([1-9]|1[0-2])([abdm])", text):
        # Both wheels go round in fifths. C major is 8B on one and 1d on the other.
        fifths = int(match[1]) - (8 if match[2] in "ab" else 1)
        return 12 + (7 * fifths + 9) % 12 if match[2] in "am" else 7 * fifths % 12
    if match := re.fullmatch(f"([a-g])({'|'.join(_SHARPS)})(?:(m|min|minor)|maj|major)?", text):
        return (NAMES.index(match[1].upper()) + _SHARPS[match[2]]) % 12 + (12 if match[3] else 0)
    return None
