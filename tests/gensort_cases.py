"""What gensort and valsort 1.5 produced, and plain-Python versions of their rules."""

import json
import zlib
from pathlib import Path

import numpy as np

_GOLDEN = json.loads((Path(__file__).parent / "cases/gensort.json").read_text())
CASES, SUMMARY_CASES = _GOLDEN["cases"], _GOLDEN["summaries"]


def name_of(case):
    return case["name"]


def arguments_of(case):
    """Return the keywords with which `gensort.generate` makes a case's records."""
    mode = case["mode"].replace("ascii_skewed", "skewed-ascii")
    return {"count": case["records"], "start": int(case["start"]), "mode": mode}


def checksum_of(records):
    return sum(zlib.crc32(record) for record in records)


def sorted_by_key(records):
    return records[np.lexsort(records[:, 9::-1].T)]
