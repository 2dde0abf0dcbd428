"""Rows as Arrow record batches, and the files that hold them: Parquet and Arrow IPC."""
