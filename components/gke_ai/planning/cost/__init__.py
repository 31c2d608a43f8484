"""Estimates the bill."""
