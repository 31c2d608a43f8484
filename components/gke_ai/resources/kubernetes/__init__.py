"""Kubernetes objects that several components share."""
