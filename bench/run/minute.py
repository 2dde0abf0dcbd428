"""MinuteSort's search for the most records that sort within a time."""

import math
from collections.abc import Callable

from sortcore.errors import SortError

_CLOSE_ENOUGH = 0.96  # Runs of one size differ by about this much.
_AIM = 0.98
_MAX_GROWTH = 10  # A small run says little about a much larger one.
_MAX_TRIALS = 24
_SECOND_CHANCES = 2
_SUSPICIOUSLY_EARLY = 0.85


def search(seconds_for: Callable[[int], float], limit: float, first: int, most: int) -> int:
    """Return the largest count that sorted within `limit`, trying none above `most`."""
    fits, fits_seconds = 0, 0.0
    fails, fails_seconds = math.inf, math.inf
    count, chances = min(first, most), _SECOND_CHANCES
    for _ in range(_MAX_TRIALS):
        seconds = seconds_for(count)
        if seconds <= limit:
            fits, fits_seconds = count, seconds
        else:
            fails, fails_seconds = count, seconds
        if fits == most or fits_seconds >= _CLOSE_ENOUGH * limit:
            break
        if fits >= _CLOSE_ENOUGH * fails or fails - fits <= 1:
            if not chances or fits_seconds > _SUSPICIOUSLY_EARLY * limit:
                break
            # So little more taking so much longer may have been bad luck: try it again.
            count, fails, chances = int(fails), math.inf, chances - 1
            continue
        if fails == math.inf:
            guess = fits * min(_AIM * limit / fits_seconds, _MAX_GROWTH)
        elif fits:
            # Time jumps where one pass becomes two, so keep away from the ends of the bracket.
            share = (_AIM * limit - fits_seconds) / (fails_seconds - fits_seconds)
            guess = fits + (fails - fits) * min(max(share, 0.25), 0.75)
        else:
            guess = fails * min(limit / fails_seconds, 1 / _MAX_GROWTH)
        count = min(max(int(guess), fits + 1), most)
    if not fits:
        raise too_short(limit)
    return fits


def too_short(limit: float) -> SortError:
    return SortError(f"Nothing sorted reliably within {limit:g} s. Give more --seconds.")
