"""Filesystem, hashing, concurrency, progress, table and plotting utilities."""
