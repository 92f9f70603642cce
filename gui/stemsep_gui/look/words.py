"""Numbers and names as people read them."""

import math

from stemsep.errors import worded
from stemsep_gui.look.remedies import WORDING


def clock(seconds: float, tenths: bool = False) -> str:
    whole, tenth = divmod(int(seconds * 10 + 1e-6), 10)
    minutes, second = divmod(whole, 60)
    hours, minute = divmod(minutes, 60)
    text = f"{hours}:{minute:02}:{second:02}" if hours else f"{minute}:{second:02}"
    return f"{text}.{tenth}" if tenths else text


def time_left(seconds: float) -> str:
    """Words an estimate, as in "5 min left". Longer times are rounded more."""
    if seconds < 57.5:
        return f"{max(5, 5 * round(seconds / 5))} s left"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min left" if hours else f"{minutes} min left"


def size(count: float) -> str:
    return f"{count / 1e9:.1f} GB" if count >= 1e9 else f"{count / 1e6:.0f} MB"


def tempo(bpm: float | None) -> str:
    return f"{round(bpm, 1):g}" if bpm else ""


def turned_down(gain: float) -> str:
    decibels = -20 * math.log10(gain)
    return (
        f"turned down by {decibels:.1f} dB" if decibels >= 0.05 else "turned down by under 0.1 dB"
    )


def for_the_window(message: str) -> str:
    """The message with its remedies as menus and buttons."""
    return worded(message, WORDING)
