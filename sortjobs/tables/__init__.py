"""CSV, TSV, Parquet and Arrow files as the input and output of jobs and joins."""
