"""The shuffle: from a source, through ranges or runs, to a sink."""
