"""Files of records for tests."""

import patterns


def write_records(path, pattern="uniform", n=100_000, size=100, key=(0, 10), seed=0):
    """Write records, and return the bytes that they sort to."""
    records = patterns.records(pattern, n, size, key, seed)
    records.tofile(path)
    return records[patterns.stable_order(records, key)].tobytes()


def read_parts(folder):
    return [path.read_bytes() for path in sorted(folder.glob("part-*"))]
