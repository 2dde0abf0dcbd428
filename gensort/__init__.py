"""The records of the Sort Benchmark."""
