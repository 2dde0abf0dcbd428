"""Order, count and checksum of sorted data."""
