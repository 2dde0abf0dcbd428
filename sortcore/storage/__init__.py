"""Bytes in and out: input files, outputs that are whole or absent, and scratch space."""
