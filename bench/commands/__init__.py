"""One module for each group of `graysort` commands."""
