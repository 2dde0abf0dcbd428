"""The commands, the timed run and its reports."""
