"""Rows of text: lines, CSV and TSV. A row stays the bytes that it was, beside its encoded key."""
