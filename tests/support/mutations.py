"""Damage for property tests. STEMSEP_TEST_EXAMPLES=5000 runs them at length, and unseeded."""

import os
import re

from hypothesis import settings
from hypothesis import strategies as st

_AT_LENGTH = int(os.environ.get("STEMSEP_TEST_EXAMPLES", "0"))
examples = settings(max_examples=_AT_LENGTH or 25, derandomize=not _AT_LENGTH)
_SIZES = (0, 1, 7, 8, 9, 255, 2**16, 2**31 - 1, 2**31, 2**32 - 8, 2**32 - 1)
_NUMBERS = [size.to_bytes(4, order) for size in _SIZES for order in ("little", "big")]


@st.composite
def mutated(draw, data, landmarks, pieces=()):
    """`data` with a few changes, most of them near a match of the pattern `landmarks`."""
    marks = [match.start() for match in re.finditer(landmarks, data)]
    near = st.builds(lambda at, by: max(0, at + by), st.sampled_from(marks), st.integers(-8, 40))
    places = st.one_of(near, near, st.integers(0, len(data)))
    news = st.binary(min_size=1, max_size=4) | st.sampled_from([*_NUMBERS, *pieces])
    for _ in range(draw(st.integers(1, 4))):
        at, new, span = draw(places), draw(news), draw(st.integers(1, 2000))
        rest = data[at:]
        changes = {
            "overwrite": new + rest[len(new) :],
            "insert": new + rest,
            "delete": rest[span:],
            "repeat": rest[:span] + rest,
            "zero": bytes(span) + rest[span:],
            "cut": b"",
        }
        data = data[:at] + changes[draw(st.sampled_from(["overwrite"] * 4 + list(changes)))]
    return data
