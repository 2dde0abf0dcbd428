"""Hadoop's example jobs."""
