"""Workload Identity, and the buckets that it opens."""
