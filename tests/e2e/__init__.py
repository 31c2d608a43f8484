"""Runs a stack's own pods after `pulumi up`. See docs/end-to-end.md. Nothing here may import gke_ai."""
