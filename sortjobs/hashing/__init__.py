"""Hashes of keys, and the Bloom filter that is built on them."""
