"""The timed run: make an input, sort it under a fair clock, and check the output."""
