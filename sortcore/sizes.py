"""Byte counts as people write them."""

import re

from sortcore.errors import SortError

_PREFIXES = "kmgtp"
_SIZE = re.compile(r"(\d+)(?:\.(\d+))? *(?:([kmgtp])(i?))?b?", re.ASCII | re.IGNORECASE)


def parse_size(size: int | str) -> int:
    """Return the bytes in a size such as `1GB` (10^9), `1GiB` (2^30), `1.5g` or `4096`."""
    match = _SIZE.fullmatch(str(size).strip())
    if not match:
        raise SortError(f"{size!r} is not a size. Write it like 500MB, 1.5GB or 4GiB.")
    whole, fraction, prefix, binary = match.groups("")
    power = _PREFIXES.index(prefix.lower()) + 1 if prefix else 0
    unit: int = (1024 if binary else 1000) ** power
    scale: int = 10 ** len(fraction)
    return int(whole + fraction) * unit // scale


def format_size(n_bytes: float) -> str:
    """Write a byte count in decimal units, to three digits."""
    for unit in ("bytes", "kB", "MB", "GB", "TB"):
        if n_bytes < 999.5:
            return f"{n_bytes:.3g} {unit}"
        n_bytes /= 1000
    return f"{n_bytes:.3g} PB"
