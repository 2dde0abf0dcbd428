"""Sorting NumPy and Arrow data in memory. `sortcore` exports the public names."""
