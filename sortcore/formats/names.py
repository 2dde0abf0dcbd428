"""What the name of a file says about its format and compression."""

import os

FORMATS = ("records", "lines", "csv", "tsv", "parquet", "arrow")
COMPRESSION_SUFFIXES = {"gzip": ".gz", "bz2": ".bz2", "zstd": ".zst"}

_COMPRESSIONS = {
    **{suffix: name for name, suffix in COMPRESSION_SUFFIXES.items()},
    ".gzip": "gzip",
    ".deflate": "gzip",  # Hadoop's zlib stream, which the same codec reads.
    ".zstd": "zstd",
    ".xz": "xz",
    ".zip": "zip",
    ".lz4": "lz4",
}
_FORMATS = {
    **dict.fromkeys((".txt", ".text", ".log", ".lines", ".jsonl", ".ndjson"), "lines"),
    ".csv": "csv",
    **dict.fromkeys((".tsv", ".tab"), "tsv"),
    **dict.fromkeys((".parquet", ".parq", ".pq"), "parquet"),
    **dict.fromkeys((".arrow", ".arrows", ".feather", ".ipc"), "arrow"),
}


def compression_of(name: str) -> str | None:
    return _COMPRESSIONS.get(os.path.splitext(name.lower())[1])


def format_of(name: str) -> str | None:
    stem = os.path.splitext(name)[0] if compression_of(name) else name
    return _FORMATS.get(os.path.splitext(stem.lower())[1])
